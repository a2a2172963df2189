// Writes the JSON Schemas of flow and config files from their zod schemas. A test fails while they are stale.
import { writeFileSync } from 'node:fs';
import { build } from 'esbuild';

const { outputFiles } = await build({
  entryPoints: ['src/flow/json-schema.ts'],
  bundle: true,
  format: 'esm',
  platform: 'node',
  write: false,
});
const { editorSchemas } = await import(`data:text/javascript,${encodeURIComponent(outputFiles[0].text)}`);
for (const [name, schema] of Object.entries(editorSchemas())) {
  writeFileSync(`schemas/${name}`, `${JSON.stringify(schema, null, 2)}\n`);
}
