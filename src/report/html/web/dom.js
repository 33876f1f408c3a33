// Strings only ever become text nodes: no part of the page is built from markup, so names stay text.

/** `kind` is a tag and its classes, as in "p.muted.small". Absent and false children are skipped. */
export function el(kind, ...children) {
  const [tag, ...classes] = kind.split(".");
  const node = document.createElement(tag);
  if (classes.length > 0) node.classList.add(...classes);
  return fill(node, children);
}

export function fill(node, ...children) {
  node.replaceChildren(...children.flat(3).filter((child) => child != null && child !== false));
  return node;
}

export function styled(node, style) {
  Object.assign(node.style, style);
  return node;
}

export function button(label, onclick, kind = "button") {
  return Object.assign(el(kind, label), { type: "button", onclick });
}

/** Buttons of which one is pressed. */
export function switcher(options, chosen, choose) {
  const press = (option) => {
    for (const [i, node] of buttons.entries()) node.setAttribute("aria-pressed", options[i] === option);
  };
  const buttons = options.map((option) =>
    button(option.label, () => {
      press(option);
      choose(option);
    }),
  );
  press(chosen);
  return el("div.row", buttons);
}

/** Builds its content when first opened. */
export function disclosure(label, build) {
  const node = el("details", el("summary", label));
  node.addEventListener("toggle", () => node.append(build()), { once: true });
  return node;
}

export function commandLine(text) {
  // In whole words, so that a line never breaks within "--ranks".
  const code = el(
    "code",
    text.split(/(?<= )/).map((word) => el("span", word)),
  );
  const copy = button("Copy", () => {
    getSelection().selectAllChildren(code);
    // Unlike navigator.clipboard, this works from a notebook's sandboxed frame.
    if (document.execCommand("copy")) copy.textContent = "Copied";
  });
  return el("div.inset.command", code, copy);
}

const colours = new Map();

/** A colour of style.css, as #rrggbb or, given an opacity, #rrggbbaa. */
export function colour(name, opacity) {
  const key = `${document.documentElement.dataset.theme} ${name}`;
  if (!colours.has(key))
    colours.set(key, getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim());
  const hex = colours.get(key);
  if (opacity === undefined) return hex;
  const alpha = Math.round(opacity * 255).toString(16);
  return hex + alpha.padStart(2, "0");
}

export function swatch(background) {
  return styled(el("span.swatch"), { background });
}

export function showTooltip(x, y, title, lines) {
  const node = document.getElementById("tooltip");
  fill(
    node,
    el("b", title),
    lines.map((line) => el("div", line)),
  );
  node.hidden = false;
  styled(node, { left: "0", top: "0" });
  const beside = (at, size, room) => Math.max(4, at + size + 20 < room ? at + 14 : at - size - 14);
  styled(node, {
    left: `${beside(x, node.offsetWidth, innerWidth)}px`,
    top: `${beside(y, node.offsetHeight, innerHeight)}px`,
  });
}

export function hideTooltip() {
  document.getElementById("tooltip").hidden = true;
}
