// The map of bridges: on the owner's map tiles, or else on a plain grid.
import { L, element, followSize, keptIn, pin } from "./leaflet.js";

const Grid = L.GridLayer.extend({ createTile: () => element("div", { className: "sw-grid-cell" }) });

function make(root) {
  root.className = "sw-map";
  const map = L.map(root, { attributionControl: false, scrollWheelZoom: false, maxZoom: 18 });
  map.on("focus", () => map.scrollWheelZoom.enable()).on("blur", () => map.scrollWheelZoom.disable());
  L.control.scale().addTo(map);
  followSize(map);
  return { map, layers: L.layerGroup().addTo(map) };
}

function background({ tiles }) {
  if (!tiles) return new Grid({ tileSize: 64 });
  // The page's policy names the tile server as it was when the page was loaded.
  document.addEventListener("securitypolicyviolation", () => {
    if (sessionStorage.spanwatchTiles === tiles) return;
    sessionStorage.spanwatchTiles = tiles;
    location.reload();
  }, { once: true });
  return L.tileLayer(tiles, { referrerPolicy: "origin", className: "sw-map-tiles" });
}

export default function ({ data, parentElement }) {
  const kept = keptIn(parentElement, make), places = JSON.stringify(data.bridges.map((each) => each.at).sort());
  if (kept.places !== places) kept.map.fitBounds(data.bridges.map((each) => each.at), { padding: [45, 45], maxZoom: 14, animate: false });
  kept.places = places;
  kept.layers.clearLayers().addLayer(background(data));
  data.bridges.forEach(({ at, name, says, href, group, named }, index) => {
    const label = named ? [element("span", { textContent: name })] : [];
    const link = element("a", { href, title: says, ariaLabel: says, className: "sw-link sw-place" }, element("i", { className: `sw-group-${group}` }), ...label);
    kept.layers.addLayer(pin(at, link, { zIndexOffset: -1000 * index }));
  });
}
