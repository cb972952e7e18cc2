// @ts-check
// Checks Kubernetes manifests against the schemas of their kinds, and refuses fields that those lack.
const fs = require("node:fs");
const yaml = require("yaml");

/** @type {Record<string, string>} */
const packages = {
  "keda.sh/v1alpha1": "@kubernetes-models/keda",
  "monitoring.coreos.com/v1": "@kubernetes-models/prometheus-operator",
};

/**
 * Lists a value's fields in `unread`, and takes each off as it is read. The schemas allow unknown
 * fields, but their validators read every known one, so what remains is misspelt or misplaced.
 * @param {any} value
 * @param {string} path
 * @param {Set<string>} unread
 * @returns {any}
 */
function watched(value, path, unread) {
  if (value === null || typeof value !== "object") return value;
  for (const key of Object.keys(value)) {
    unread.add(`${path}/${key}`);
    value[key] = watched(value[key], `${path}/${key}`, unread);
  }
  return new Proxy(value, {
    get(target, key) {
      unread.delete(`${path}/${String(key)}`);
      return target[key];
    },
  });
}

/**
 * @param {any} manifest
 * @returns {string[]}
 */
function problems(manifest) {
  const { apiVersion, kind } = manifest;
  const Model = require(`${packages[apiVersion] ?? "kubernetes-models"}/${apiVersion}/${kind}`)[kind];
  /** @type {Set<string>} */
  const unread = new Set();
  try {
    Model.prototype.validate.call(watched(new Model(manifest), "", unread));
  } catch (error) {
    return [String(error)];
  }
  return [...unread].map((path) => `unknown field ${path}`);
}

const misspelt = { apiVersion: "v1", kind: "Service", spec: { ports: [{ port: 1, targetport: 1 }] } };
if (problems(misspelt).join() !== "unknown field /spec/ports/0/targetport") {
  throw new Error("the check no longer finds unknown fields");
}

for (const file of process.argv.slice(2)) {
  // Kubernetes reads YAML 1.1, in which an unquoted "no" is false.
  for (const document of yaml.parseAllDocuments(fs.readFileSync(file, "utf8"), { version: "1.1" })) {
    for (const problem of [...document.errors.map(String), ...problems(document.toJS())]) {
      console.error(`${file}: ${document.get("kind")}: ${problem}`);
      process.exitCode = 1;
    }
  }
}
