// Keeps the end of the conversation in view, until the reader scrolls up from it.
import { byId } from "./browser.js";

/** How near to the end, in pixels, scrolling down must come. The end moves while a reply grows. */
const NEAR_END = 32;
const scroller = byId("scroller", HTMLElement);
let following = true;
let lastTop = 0;

export function followEnd() {
  following = true;
  scroller.scrollTop = scroller.scrollHeight;
  lastTop = scroller.scrollTop;
}

/** Leaves the view where it is, whatever is drawn next. */
export function stopFollowing() {
  following = false;
}

function noteScrolling() {
  const { scrollTop, scrollHeight, clientHeight } = scroller;
  const toEnd = scrollHeight - clientHeight - scrollTop;
  // The browser too scrolls up, when the content shrinks, but then it stays at the end.
  if (scrollTop < lastTop && toEnd > 1) following = false;
  if (scrollTop > lastTop && toEnd < NEAR_END) following = true;
  lastTop = scrollTop;
}

const resizes = new ResizeObserver(() => {
  noteScrolling();
  if (following) followEnd();
});
resizes.observe(scroller);
resizes.observe(byId("conversation", HTMLElement));
scroller.addEventListener("scroll", noteScrolling);
