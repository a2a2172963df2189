import { it, expect } from 'vitest';
import { withBrowser, dag, serve, newTab, finders } from './browser.js';
import { commandLine } from '../support/command.js';
import { task } from '../support/runs.js';
import { useServers, newCluster } from '../cluster/fixture.js';
withBrowser();
const servers = useServers();
it.each([false,true])('pg %s', async (temporal) => {
  const weir = await commandLine({files:{'f.json':dag([task('a'),task('b',{depends_on:['a'],approval_required:true})],{keep_transcripts:true})},model:()=>'local answer'});
  const c = await newCluster(servers, ()=>'worker answer');
  if (temporal) await c.addWorker('w',{args:['--workspace',weir.cwd]});
  const ui = await serve(weir,'--database',c.database,...(temporal?['--temporal',c.temporal]:[]));
  const page = await newTab(); await page.goto(ui.url+'#/flow?ref=f.json');
  const {button,status,side,node,tab}=finders(page);
  await button('Start run').click(); await button('Approve').click(); await status('completed');
  await side.getByText(temporal?'worker answer':'local answer').waitFor();
  await node('b').click(); await tab('Transcript'); await side.getByText('## Your task').waitFor();
  ui.child.kill('SIGINT'); const e=await ui.ended; console.log(e.status,e.stderr);
});
