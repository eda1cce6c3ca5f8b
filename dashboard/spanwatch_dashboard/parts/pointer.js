// A picture on which points are set by clicking. They are shares of its width and height.
export default function ({ data, parentElement, setStateValue }) {
  const frame = Object.assign(document.createElement("div"), { className: "sw-pointer" });
  const picture = Object.assign(document.createElement("img"), { src: data.picture, alt: data.alt });
  frame.append(picture);
  for (const [x, y] of data.points) {
    const mark = frame.appendChild(document.createElement("i"));
    Object.assign(mark.style, { left: `${100 * x}%`, top: `${100 * y}%` });
  }
  frame.onclick = (event) => {
    const box = picture.getBoundingClientRect();
    const point = [(event.clientX - box.left) / box.width, (event.clientY - box.top) / box.height];
    setStateValue("points", data.points.length < data.most ? [...data.points, point] : [point]);
  };
  parentElement.querySelector(".sw-pointer")?.remove();
  parentElement.append(frame);
}
