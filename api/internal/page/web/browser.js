// Small services of the browser, with the cases in which it withholds them.

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} type
 * @returns {T}
 */
export function byId(id, type) {
  const element = document.getElementById(id);
  if (!(element instanceof type)) throw new TypeError(`The page has no ${type.name} #${id}`);
  return element;
}

/**
 * Returns a stored text, or "" where there is none or storage is blocked.
 * @param {"localStorage" | "sessionStorage"} storage
 * @param {string} name
 */
export function recall(storage, name) {
  try {
    return window[storage].getItem(`verbatim.${name}`) ?? "";
  } catch {
    return "";
  }
}

/**
 * @param {"localStorage" | "sessionStorage"} storage
 * @param {string} name
 * @param {string} text
 */
export function remember(storage, name, text) {
  try {
    window[storage].setItem(`verbatim.${name}`, text);
  } catch {
    // Storage is blocked or full, so the value lasts until the page is left.
  }
}

/**
 * Copies text, and tells whether it could.
 * @param {string} text
 */
export async function copyText(text) {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    // A page that comes over plain HTTP from another machine has only the old way.
    const fill = (/** @type {ClipboardEvent} */ event) => {
      event.clipboardData?.setData("text/plain", text);
      event.preventDefault();
    };
    document.addEventListener("copy", fill);
    const copied = document.execCommand("copy");
    document.removeEventListener("copy", fill);
    return copied;
  }
}
