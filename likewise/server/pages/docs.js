SwaggerUIBundle({
  url: "openapi.json",
  dom_id: "#routes",
  tryItOutEnabled: true,
  validatorUrl: null,
  // Highlighting needs inline styles, which the page's security policy forbids.
  syntaxHighlight: false,
  requestInterceptor: (request) => ({ ...request, headers: { ...request.headers, "X-Requested-With": "likewise" } }),
});
