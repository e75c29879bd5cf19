import js from "@eslint/js";
import globals from "globals";

export default [
  js.configs.recommended,
  {
    languageOptions: { globals: globals.browser },
    rules: { eqeqeq: "error", "prefer-const": "error" },
  },
  // Tests hold functions that run in the browser, and patterns that match escape sequences.
  {
    files: ["test/**"],
    languageOptions: { globals: globals.node },
    rules: { "no-control-regex": "off" },
  },
];
