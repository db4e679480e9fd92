// Small services of the browser, with the cases in which it withholds them.

/** The page is the server's root, under whatever prefix a proxy gives it, with or without a final slash. */
export const ROOT_PATH = location.pathname.replace(/\/?$/, "/");

/** Returns an id that sorts after earlier ones. Plain HTTP has no crypto.randomUUID. */
export function newId() {
  const [random] = crypto.getRandomValues(new BigUint64Array(1));
  return `${Date.now().toString(36)}-${random.toString(36)}`;
}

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

/** @type {Map<string, string>} What storage refused, which lasts until the page is left. */
const refusedTexts = new Map();

/**
 * Returns a stored text, or "" where there is none.
 * @param {"localStorage" | "sessionStorage"} storage
 * @param {string} name
 */
export function recall(storage, name) {
  try {
    return refusedTexts.get(name) ?? window[storage].getItem(`verbatim.${name}`) ?? "";
  } catch {
    return "";
  }
}

/**
 * Stores a text, and tells whether it will outlast the page.
 * @param {"localStorage" | "sessionStorage"} storage
 * @param {string} name
 * @param {string} text
 */
export function remember(storage, name, text) {
  try {
    window[storage].setItem(`verbatim.${name}`, text);
    refusedTexts.delete(name);
    return true;
  } catch {
    refusedTexts.set(name, text);
    return false;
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
