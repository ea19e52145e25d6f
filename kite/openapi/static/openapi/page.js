const FORM = "application/x-www-form-urlencoded";

// Swagger UI would fill a form's optional fields with made-up values, and show its choices only once it is tried.
function prepare({ properties, required }) {
  for (const [name, field] of Object.entries(properties)) {
    if (!required.includes(name) && !field.examples) field.example = "";
    if (field.enum) field.description = `${field.enum.join(", ")}. ${field.description ?? ""}`;
  }
}

const spec = await (await fetch("/openapi.json")).json();
for (const operation of Object.values(spec.paths).flatMap(Object.values)) {
  const form = operation.requestBody?.content[FORM];
  if (form) prepare(form.schema);
}
// By default the page would show a badge from a public validator.
SwaggerUIBundle({ spec, dom_id: "#api", deepLinking: true, validatorUrl: null });
