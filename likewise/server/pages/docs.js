import { byId, call, element } from "./shared.js";

const { paths, components } = await call("openapi.json");
for (const [path, methods] of Object.entries(paths))
  for (const [method, route] of Object.entries(methods)) {
    const body = components.schemas[route.requestBody?.content["application/json"].schema.$ref.split("/").pop()];
    const fields = Object.entries(body?.properties ?? {}).map(([name, field]) =>
      element("div", "field", element("code", "", name), element("span", "faint", body.required.includes(name) ? " required " : " "), field.description));
    byId("routes").append(element("section", "card", element("h2", "", `${method.toUpperCase()} ${path}`), route.description, ...fields));
  }
