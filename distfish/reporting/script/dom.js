// Creates DOM elements. Strings are inserted as text nodes, and never parsed as markup.

/** @import { Content, Route } from "./types.js" */

/**
 * Attribute values by name. A function is a listener for the event of that name, and an attribute
 * that is null, undefined or false is omitted.
 * @typedef {Record<string, string | number | false | null | undefined | EventListener>} Attributes
 */

/**
 * Return the first element that matches `selector`, or throw if there is none.
 * @param {string} selector
 * @returns {HTMLElement}
 */
export function queryElement(selector) {
  const element = document.querySelector(selector);
  if (!(element instanceof HTMLElement)) throw new Error(`No HTML element matches ${selector}`);
  return element;
}

/**
 * Set the attributes and add the event listeners in `attributes`.
 * @param {Element} element
 * @param {Attributes} attributes
 * @returns {void}
 */
function setAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value != null && value !== false) element.setAttribute(name, String(value));
  }
}

/**
 * Append `content` to `parent`, flattening arrays and skipping falsy values other than 0.
 * @param {Element} parent
 * @param {Content} content
 * @returns {void}
 */
function appendContent(parent, content) {
  if (Array.isArray(content)) {
    for (const child of content) appendContent(parent, child);
  } else if (content || content === 0) {
    parent.append(content instanceof Node ? content : String(content));
  }
}

/**
 * Create an HTML element.
 * @template {keyof HTMLElementTagNameMap} TagName
 * @param {TagName} tagName
 * @param {Attributes} [attributes]
 * @param {...Content} children
 * @returns {HTMLElementTagNameMap[TagName]}
 */
export function createElement(tagName, attributes = {}, ...children) {
  const element = document.createElement(tagName);
  setAttributes(element, attributes);
  appendContent(element, children);
  return element;
}

/**
 * Create an SVG element.
 * @param {keyof SVGElementTagNameMap} tagName
 * @param {Attributes} attributes
 * @param {...Content} children
 * @returns {SVGElement}
 */
export function createSvgElement(tagName, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tagName);
  setAttributes(element, attributes);
  appendContent(element, children);
  return element;
}

/**
 * Create a button that calls `onClick`.
 * @param {Content} label
 * @param {() => void} onClick
 * @returns {HTMLButtonElement}
 */
export function createButton(label, onClick) {
  return createElement("button", { type: "button", click: onClick }, label);
}

/**
 * Create a paragraph, with the CSS class `className` unless that is empty.
 * @param {Content} content
 * @param {string} [className]
 * @returns {HTMLParagraphElement}
 */
export function createParagraph(content, className) {
  return createElement("p", { class: className || null }, content);
}

/**
 * Create a label element that contains `text` and `control`.
 * @param {string} text
 * @param {HTMLElement} control
 * @returns {HTMLLabelElement}
 */
export function createLabeledControl(text, control) {
  return createElement("label", {}, text, control);
}

/**
 * Create a collapsed details element that contains `content`.
 * @param {string} summary
 * @param {Content} content
 * @returns {HTMLDetailsElement}
 */
export function createDetails(summary, content) {
  return createElement("details", {}, createElement("summary", {}, summary), content);
}

/**
 * Create a container that scrolls horizontally. It is focusable, for keyboard scrolling.
 * @param {string} ariaLabel
 * @param {Content} content
 * @param {string} [className] An additional CSS class.
 * @returns {HTMLDivElement}
 */
export function createScrollContainer(ariaLabel, content, className = "") {
  return createElement(
    "div",
    { class: `scroll ${className}`, tabindex: 0, role: "group", "aria-label": ariaLabel },
    content,
  );
}

/**
 * Create a select element with an option for the empty value, then one for each of `values`.
 * @param {string} emptyLabel The label of the empty value.
 * @param {string[]} values
 * @param {string} selectedValue
 * @param {EventListener} [onChange]
 * @returns {HTMLSelectElement}
 */
export function createSelect(emptyLabel, values, selectedValue, onChange) {
  const select = createElement(
    "select",
    { autocomplete: "off", change: onChange },
    createElement("option", { value: "" }, emptyLabel),
    values.map((value) => createElement("option", { value }, value)),
  );
  select.value = selectedValue;
  return select;
}

/**
 * Return the URL fragment of `route`, including the leading "#".
 * @param {Route} route
 * @returns {string}
 */
export function formatRoute(route) {
  const parameters = Object.entries(route).filter(([, value]) => value != null);
  return `#${new URLSearchParams(parameters)}`;
}

/**
 * Create a link to the view at `route`.
 * @param {string} text
 * @param {Route} route
 * @returns {HTMLAnchorElement}
 */
export function createLink(text, route) {
  return createElement("a", { href: formatRoute(route) }, text);
}
