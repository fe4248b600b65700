// Describing elements, and changing the page to match. Users' text only ever becomes a text node.
// Elements that stay are kept, so a redraw takes away no click, focus or half-typed text.

const SVG = "http://www.w3.org/2000/svg";
const PROPERTIES = new Set(["value", "checked", "selected", "indeterminate"]);
const drawn = new WeakMap();

export const $ = (id) => document.getElementById(id);

/** `selector` is like "button#save.primary". A child that is false or null leaves a gap. */
export function h(selector, ...rest) {
  const hasProps = rest[0]?.constructor === Object && !rest[0].selector;
  const { key, ...props } = hasProps ? rest.shift() : {};
  const [tag, ...names] = selector.split(/(?=[.#])/);
  const classes = names.filter((name) => name[0] === ".").map((name) => name.slice(1));
  props.id ??= names.find((name) => name[0] === "#")?.slice(1);
  props.class = [...classes, props.class].filter(Boolean).join(" ") || undefined;
  return { selector, tag, key, props, children: rest };
}

export function patch(parent, children) {
  const old = new Map([...parent.childNodes].map((node) => [drawn.get(node)?.identity, node]));
  const nodes = [...flattened(children, "")].map(([place, child]) => {
    const identity = `${child.selector ?? "text"} ${child.key === undefined ? place : `=${child.key}`}`;
    const node = old.get(identity) ?? create(child, parent);
    old.delete(identity);
    update(node, child, identity);
    return node;
  });
  for (const node of old.values()) node.remove();
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function* flattened(children, prefix) {
  for (const [index, child] of children.entries()) {
    if (Array.isArray(child)) yield* flattened(child, `${prefix}${index}.`);
    else if (child) yield [`${prefix}${index}`, child];
  }
}

function create({ tag }, parent) {
  if (!tag) return document.createTextNode("");
  const inSvg = tag === "svg" || parent.namespaceURI === SVG;
  return inSvg ? document.createElementNS(SVG, tag) : document.createElement(tag);
}

function update(node, child, identity) {
  const before = drawn.get(node)?.props ?? {};
  drawn.set(node, { identity, props: child.props });
  if (!child.tag) {
    if (node.data !== `${child}`) node.data = child;
    return;
  }
  patch(node, child.children);
  for (const name of Object.keys({ ...before, ...child.props })) {
    const value = child.props[name];
    if (name === "style") {
      for (const [key, each] of Object.entries(value ?? {})) node.style.setProperty(key, each);
    } else if (name.startsWith("on")) {
      node[name] = value;
    } else if (PROPERTIES.has(name)) {
      const isTyping = node === document.activeElement && name === "value" && node.tagName === "INPUT";
      if (value !== before[name] || (!isTyping && `${node[name]}` !== `${value}`)) node[name] = value;
    } else if (value !== before[name]) {
      if (value === false || value == null) node.removeAttribute(name);
      else node.setAttribute(name, value === true ? "" : value);
    }
  }
}

export const button = (selector, text, onclick, props = {}) =>
  h(`button${selector}`, { type: "button", onclick, ...props }, text);

export const card = (selector, title, ...content) =>
  h(`section${selector}.card`, title && h("h2", title), ...content);

export const bar = (fraction) =>
  h("div.bar", { role: "progressbar", class: fraction == null && "unknown" },
    h("div", { style: { width: `${100 * (fraction ?? 0.3)}%` } }));

/** Shows `content` over the page. Resolves to the value of the button that closes it. */
export function ask(...content) {
  const dialog = $("dialog");
  patch(dialog, [h("form", { method: "dialog" }, content)]);
  dialog.returnValue = "";
  if (!dialog.open) dialog.showModal();
  return new Promise((resolve) => {
    // The event of an earlier question may come after this one has opened.
    dialog.onclose = () => dialog.open || resolve(dialog.returnValue);
  });
}

export const confirmed = async (title, text, verb, ...more) =>
  "yes" === await ask(h("h2", title), h("p", text), more, h("div.buttons.end",
    h("button", { autofocus: true }, "Cancel"), h("button#confirm.danger", { value: "yes" }, verb)));
