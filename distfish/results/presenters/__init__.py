"""How the results of each analysis are queried and described."""

from distfish.results.presenters.base import Presenter, Section, get_presenter

__all__ = ["Presenter", "Section", "get_presenter"]
