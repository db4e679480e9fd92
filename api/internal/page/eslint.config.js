import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import globals from "globals";

const markupSinks = ["innerHTML", "outerHTML", "insertAdjacentHTML", "setHTMLUnsafe", "createContextualFragment", "srcdoc"];

export default defineConfig([
  js.configs.recommended,
  {
    languageOptions: { globals: globals.browser },
    rules: {
      eqeqeq: "error",
      "no-eval": "error",
      "no-implied-eval": "error",
      "no-var": "error",
      "prefer-const": "error",
      "no-restricted-properties": ["error", ...markupSinks.map((property) => ({ property, message: "Model text must stay text." }))],
    },
  },
  { files: ["**/*.mjs"], languageOptions: { globals: globals.node } },
]);
