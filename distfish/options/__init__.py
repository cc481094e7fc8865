"""Every option, declared once for Python, the command line, sweep files and the manual."""
