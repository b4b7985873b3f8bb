// Changes only what differs, so that focus, selection, scrolling and open details outlast each new view.

/** @param {Node} node */
const keyOf = (node) => `${node.nodeName} ${node instanceof Element ? node.getAttribute('data-key') : ''}`;

/**
 * Gives old the children of next. Those with a data-key are matched by it, and the rest by their order.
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
    // To move an element is to lose its focus and scrolling, so the blank text between elements gives way.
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
      if (name === 'open' || value === old.getAttribute(name)) continue; // The reader opens and closes.
      if (value === null) old.removeAttribute(name);
      else old.setAttribute(name, value);
    }
    morph(old, next);
  }
}
