// Trees describe content without touching the DOM. A string in a tree is always text, never markup.

/** @typedef {string | Branch} Tree */
/** @typedef {{tag: string, children: Tree[], attributes: Record<string, string>}} Branch */

/**
 * @param {string} tag
 * @param {Tree[]} [children]
 * @param {Record<string, string>} [attributes]
 * @returns {Branch}
 */
export function branch(tag, children = [], attributes = {}) {
  return { tag, children, attributes };
}

/**
 * Returns a button, whose click the page handles by the name of its action.
 * @type {(action: string, label: string, attributes?: Record<string, string>) => Branch}
 */
export const actionButton = (action, label, attributes = {}) => branch("button", [label], { type: "button", "data-action": action, ...attributes });

/** @type {WeakMap<Element, Tree[]>} */
const shownTrees = new WeakMap();

/**
 * Makes an element, which has no other children, show some trees.
 * @param {Element} element
 * @param {Tree[]} trees
 */
export function render(element, trees) {
  patch(element, shownTrees.get(element) ?? [], trees);
  shownTrees.set(element, trees);
}

/**
 * Changes the children of parent, which show the trees before, to show the trees after. What stays the same is
 * not touched, so selection, focus, scrolling and typed text survive while a reply grows.
 * @param {Node} parent
 * @param {Tree[]} before
 * @param {Tree[]} after
 */
function patch(parent, before, after) {
  const nodes = [...parent.childNodes];
  after.forEach((tree, i) => {
    if (i >= before.length) parent.appendChild(build(tree));
    else if (tree !== before[i]) update(nodes[i], before[i], tree);
  });
  for (const node of nodes.slice(after.length)) node.remove();
}

/**
 * @param {ChildNode} node
 * @param {Tree} before
 * @param {Tree} after
 */
function update(node, before, after) {
  if (typeof before === "string" && typeof after === "string" && after.startsWith(before)) {
    /** @type {Text} */ (node).appendData(after.slice(before.length));
  } else if (typeof before === "string" || typeof after === "string" || before.tag !== after.tag) {
    node.replaceWith(build(after));
  } else {
    setAttributes(/** @type {Element} */ (node), before.attributes, after.attributes);
    patch(node, before.children, after.children);
  }
}

/**
 * @param {Element} element
 * @param {Record<string, string>} before
 * @param {Record<string, string>} after
 */
function setAttributes(element, before, after) {
  for (const name in before) if (!(name in after)) element.removeAttribute(name);
  for (const name in after) if (after[name] !== before[name]) element.setAttribute(name, after[name]);
}

/**
 * @param {Tree} tree
 * @returns {Node}
 */
function build(tree) {
  if (typeof tree === "string") return document.createTextNode(tree);
  const element = document.createElement(tree.tag);
  setAttributes(element, {}, tree.attributes);
  patch(element, [], tree.children);
  return element;
}
