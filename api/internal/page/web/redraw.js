// The page is drawn from its state: whatever changes the state asks here for all to be drawn again.

let drawPage = () => {};
let drawingIsDue = false;

/** @param {() => void} draw */
export function drawWith(draw) {
  drawPage = draw;
}

export function redraw() {
  drawPage();
}

/** Draws at most once a frame, and for a quarter of the time. */
export function redrawSoon() {
  if (drawingIsDue) return;
  drawingIsDue = true;
  requestAnimationFrame(() => {
    const began = performance.now();
    drawPage();
    setTimeout(() => {
      drawingIsDue = false;
    }, 3 * (performance.now() - began));
  });
}
