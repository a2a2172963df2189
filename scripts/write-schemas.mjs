// Writes the JSON Schemas of flow and config files from their zod schemas. A test fails while they are stale.
import { writeFileSync } from 'node:fs';
import { build } from 'rolldown';

const { output } = await build({ input: 'src/flow/json-schema.ts', platform: 'node', write: false });
const { editorSchemas } = await import(`data:text/javascript,${encodeURIComponent(output[0].code)}`);
for (const [name, schema] of Object.entries(editorSchemas())) {
  writeFileSync(`schemas/${name}`, `${JSON.stringify(schema, null, 2)}\n`);
}
