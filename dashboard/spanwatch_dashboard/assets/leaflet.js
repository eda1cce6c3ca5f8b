// Leaflet, from its Python package, and what our maps share. Users' text goes in only as text.
import "../leaflet/leaflet.js";

await new Promise((loaded) => {
  const sheet = Object.assign(document.createElement("link"), { rel: "stylesheet", href: "/leaflet/leaflet.css" });
  document.head.prepend(Object.assign(sheet, { onload: loaded, onerror: loaded }));
});

export const L = window.L;

export function element(name, properties = {}, ...children) {
  const made = Object.assign(document.createElement(name), properties);
  made.append(...children);
  return made;
}

export const pin = (at, content, options = {}) =>
  L.marker(at, { icon: L.divIcon({ html: content, className: "sw-pin", iconSize: [0, 0] }), keyboard: false, ...options });

// A widget that lives for as long as its place on the page, through any number of runs.
export function keptIn(parent, make) {
  parent.spanwatchWidget ??= make(parent.appendChild(element("div")));
  return parent.spanwatchWidget;
}

export function followSize(map, resized = () => {}) {
  const observer = new ResizeObserver(() => {
    if (!map.getContainer().isConnected) return;
    map.invalidateSize({ animate: false });
    resized();
  });
  observer.observe(map.getContainer());
}
