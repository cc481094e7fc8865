// The entry point. The URL fragment selects the view, so history, reloading and bookmarks work.
import { runData } from "./data.js";
import { createElement, queryElement } from "./dom.js";
import { renderGeneView } from "./geneview.js";
import { renderBaitSetView, renderMethodsView, renderRunView, renderTissueView } from "./views.js";

/** @import { Content } from "./types.js" */

const mainElement = queryElement("main");
/** @type {Map<string, number>} */
const scrollPositionsByHash = new Map();
/** @type {string | undefined} */
let displayedHash;

/**
 * Render the view that the URL fragment `hash` selects. The default is the view of the run.
 * @param {string} hash
 * @returns {Promise<Content>}
 */
async function renderRoute(hash) {
  const route = Object.fromEntries(new URLSearchParams(hash.slice(1)));
  const baitSet = runData.sets.includes(route.set) ? route.set : undefined;
  if (route.view === "methods") return renderMethodsView();
  if (route.view === "genes") return renderGeneView(route.genes ?? "", baitSet);
  if (baitSet && route.tissue) return renderTissueView(baitSet, route.tissue);
  if (baitSet) return renderBaitSetView(baitSet);
  return renderRunView();
}

/**
 * Display the view of `location.hash`, focus its heading and restore its scroll position.
 * @returns {Promise<void>}
 */
async function showCurrentView() {
  const { hash } = location;
  const previousHash = displayedHash;
  if (previousHash !== undefined) scrollPositionsByHash.set(previousHash, scrollY);
  mainElement.ariaBusy = "true";
  const view = createElement("div", {}, await renderRoute(hash));
  if (hash !== location.hash) return; // A later navigation has superseded this one.

  mainElement.replaceChildren(view);
  const heading = queryElement("main h1");
  document.title = `${heading.textContent} · ${runData.title}`;
  heading.tabIndex = -1;
  if (previousHash !== undefined) heading.focus({ preventScroll: true });
  scrollTo(0, scrollPositionsByHash.get(hash) ?? 0);
  displayedHash = hash;
  mainElement.ariaBusy = "false";
}

history.scrollRestoration = "manual";
addEventListener("hashchange", showCurrentView);
showCurrentView();
