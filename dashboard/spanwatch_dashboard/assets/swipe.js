// Another visit's photo, laid on the viewer's and shown to the left of a line that can be dragged.
import { L, element } from "./leaflet.js";

export class Swipe {
  constructor(viewer) {
    const { map } = viewer, [left, right] = [element("span"), element("span")];
    const grip = element("button", { type: "button", role: "slider", ariaLabel: "Swipe between the visits", ariaValueMin: 0, ariaValueMax: 100 }, "‹ ›");
    const choice = element("select", { ariaLabel: "Visit to compare with", hidden: true });
    Object.assign(this, { viewer, left, right, grip, choice, share: 0.5, visits: [], pane: map.createPane("laid") });
    this.pane.style.zIndex = 450; // over the traces, which belong to the other photo
    this.handle = map.getContainer().appendChild(element("div", { className: "sw-swipe", hidden: true }, left, grip, right));
    L.DomEvent.disableClickPropagation(grip);
    grip.onpointerdown = (event) => grip.setPointerCapture(event.pointerId);
    grip.onpointermove = (event) => grip.hasPointerCapture(event.pointerId) && this.moveTo(map.mouseEventToContainerPoint(event).x / map.getSize().x);
    grip.onkeydown = (event) => event.key.startsWith("Arrow") && this.moveTo(this.share + (event.key === "ArrowLeft" ? -0.05 : 0.05));
    choice.onchange = () => {
      this.show();
      choice.blur();
    };
    map.on("move zoom viewreset resize", () => this.moveTo(this.share));
  }

  offer(visits) {
    if (JSON.stringify(visits) === JSON.stringify(this.visits)) return;
    this.visits = visits;
    this.choice.replaceChildren(...visits.map((visit) => new Option(visit.day)));
    this.show();
  }

  show() {
    const { viewer } = this, visit = viewer.on.compare && this.visits[this.choice.selectedIndex];
    this.layer?.remove();
    this.handle.hidden = !visit;
    this.choice.hidden = !visit || this.visits.length < 2;
    if (!visit) return;
    this.layer = viewer.tiles({ laid: visit.frame, transform: visit.transform.join() }, { pane: "laid" }).addTo(viewer.map);
    Object.assign(this.left, { textContent: visit.day, title: visit.photo });
    this.right.textContent = visit.own_day;
    this.moveTo(this.share);
  }

  moveTo(share) {
    if (this.handle.hidden) return;
    const { map } = this.viewer, size = map.getSize(), { x, y } = map.containerPointToLayerPoint([0, 0]);
    this.share = Math.min(Math.max(share, 0.02), 0.98);
    this.handle.style.left = `${100 * this.share}%`;
    this.grip.ariaValueNow = Math.round(100 * this.share);
    const edge = x + this.share * size.x, bottom = y + size.y;
    this.pane.style.clipPath = `polygon(${x}px ${y}px, ${edge}px ${y}px, ${edge}px ${bottom}px, ${x}px ${bottom}px)`;
  }
}
