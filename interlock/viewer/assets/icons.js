const SHIELD = "M12 3l8 3v6c0 4.5-3.2 7.8-8 9-4.8-1.2-8-4.5-8-9V6z";
const RING = "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18z";
const SHAPES = {
  key: "M8 11.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9zM11.2 12.8L20 4M16.5 7.5l3 3M14 10l2 2",
  message: "M4 5h16v11H10l-4 4v-4H4zM12 8v2.5M12 13v.1",
  send: "M13 5H5v14h14v-8M11 13l9-9M16 4h4v4",
  stopped: `${SHIELD}M8.5 12l2.5 2.5 4.5-5`,
  leaked: "M12 4l9.5 16h-19zM12 10v4.5M12 17.2v.1",
  passed: `${RING}M8 12h8M13 9l3 3-3 3`,
  waiting: `${RING}M12 7.5V12l3 2`,
  link: "M7 7h3a5 5 0 0 1 0 10H7A5 5 0 0 1 7 7zM17 17h-3a5 5 0 0 1 0-10h3a5 5 0 0 1 0 10z",
};

export function icon(name) {
  const [svg, path] = ["svg", "path"].map((tag) =>
    document.createElementNS("http://www.w3.org/2000/svg", tag),
  );
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("class", "icon");
  svg.setAttribute("aria-hidden", "true");
  path.setAttribute("d", SHAPES[name]);
  svg.append(path);
  return svg;
}
