// Updates the document in place, so that focus, selection, scrolling and open details survive each new view.

/** @param {Node} node */
const keyOf = (node) => `${node.nodeName} ${node instanceof Element ? node.getAttribute('data-key') : ''}`;

/**
 * Makes the children of old equal to those of next. Children are matched by data-key, or else by their order.
 * @param {Element} old
 * @param {Element} next
 */
export function morph(old, next) {
  const spare = Map.groupBy(old.childNodes, keyOf);
  const children = [...next.childNodes].map((child) => {
    const match = spare.get(keyOf(child))?.shift();
    if (match) update(match, child);
    return match ?? child;
  });
  for (const unused of [...spare.values()].flat()) unused.remove();
  let place = old.firstChild;
  for (const child of children) {
    // A moved element loses its focus and scroll position. So skip blank text nodes, and leave elements where they are.
    while (child instanceof Element && place instanceof Text) place = place.nextSibling;
    if (child === place) place = child.nextSibling;
    else old.insertBefore(child, place);
  }
}

/**
 * @param {Node} old
 * @param {Node} next
 */
function update(old, next) {
  if (!(old instanceof Element && next instanceof Element)) {
    if (old.nodeValue !== next.nodeValue) old.nodeValue = next.nodeValue;
  } else if (!old.hasAttribute('data-own') && !old.isEqualNode(next)) {
    for (const name of new Set([...old.getAttributeNames(), ...next.getAttributeNames()])) {
      const value = next.getAttribute(name);
      if (name === 'open' || value === old.getAttribute(name)) continue; // The user controls "open".
      if (value === null) old.removeAttribute(name);
      else old.setAttribute(name, value);
    }
    morph(old, next);
  }
}
