// Prints the figures for the saved results as Markdown. A case counts once both sides have a result for it.
import { checkWorkflow, dryRunWorkflow } from 'weir';
import { packs, requests, saved } from './cases.mjs';

const SIDES = ['weir', 'baseline'];
const count = (list, test) => list.filter(test).length;
const sum = (list, value) => list.reduce((total, each) => total + value(each), 0);
const calls = ({ envelope }) => envelope?.metadata.usage.model_calls ?? 1;
const passed = ({ envelope }) => envelope?.metadata.verdict === 'PASS';
const resultsOf = (side, cases) =>
  cases.flatMap((each) => (saved(side, each.id) ? { ...each, ...saved(side, each.id) } : []));

const paired = (cases) => cases.filter(({ id }) => SIDES.every((side) => saved(side, id)));

const isValid = ({ artifact }) =>
  checkWorkflow(artifact).every(({ severity }) => severity !== 'error') && dryRunWorkflow(artifact).faults.length === 0;

const SHAPES = {
  llm: (types) => types.includes('llm'),
  chain: (types) => count(types, (type) => type === 'llm') >= 2,
  branch: (types) => types.includes('if_else') || types.includes('decision_tree'),
  loop: (types) => types.includes('loop'),
};

function workflowFigures(side) {
  const results = resultsOf(side, paired(requests));
  const valid = results.filter(isValid);
  const runs = resultsOf(`${side}-run`, valid);
  return {
    Requests: results.length,
    Valid: valid.length,
    'Valid, with the kind of node that the request needs': count(valid, ({ needs, artifact }) =>
      SHAPES[needs](artifact.nodes.map(({ type }) => type)),
    ),
    'Ran to the end, of those run': `${count(runs, ({ status }) => status === 'completed')} of ${runs.length}`,
    'Marked PASS': side === 'weir' ? count(results, passed) : 'no verdict',
    'Invalid, yet marked PASS':
      side === 'weir' ? count(results, (each) => passed(each) && !isValid(each)) : 'no verdict',
    'Model calls': sum(results, calls),
  };
}

/** Letters and digits alone, so that this test of a quotation shares no code with the product's. */
const bare = (text) =>
  String(text ?? '')
    .toLowerCase()
    .replace(/[^a-z\d]/g, '');

function eventsOf({ artifact }) {
  const events = Array.isArray(artifact?.events) ? artifact.events : [];
  return events.map((event) => ({ text: String(event?.description ?? event?.what ?? ''), quote: event?.quote }));
}

function sitrepFigures(side) {
  const results = resultsOf(side, paired(packs)).map((pack) => ({ ...pack, reported: eventsOf(pack) }));
  const mentions = (key) => (event) => new RegExp(key, 'i').test(`${event.text} ${event.quote}`);
  const isEvent = (pack, event) => pack.events.some((key) => mentions(key)(event));
  // A row of a table is quoted with its columns' names, which the file has only once.
  const isQuoted = (pack, { quote }) => {
    const words = bare(String(quote ?? '').replace(/\b(date|vehicle|report): /g, ''));
    return words !== '' && pack.files.some(({ text }) => bare(text).includes(words));
  };
  const events = (test) => sum(results, (pack) => count(pack.reported, (event) => test(pack, event)));
  const found = sum(results, (pack) => count(pack.events, (key) => pack.reported.some(mentions(key))));
  return {
    'Source packs': results.length,
    'Known events found': `${found} of ${sum(results, (pack) => pack.events.length)}`,
    'Events reported': events(() => true),
    'Reported with no quotation that is in a source': events((pack, event) => !isQuoted(pack, event)),
    'Invented: no known event, and not quoted': events(
      (pack, event) => !isEvent(pack, event) && !isQuoted(pack, event),
    ),
    'Quoted, but background and no event': events((pack, event) => !isEvent(pack, event) && isQuoted(pack, event)),
    'Marked PASS': side === 'weir' ? count(results, passed) : 'no verdict',
    'Model calls': sum(results, calls),
  };
}

for (const figures of [workflowFigures, sitrepFigures]) {
  const columns = SIDES.map(figures);
  console.log('| | Weir | One prompt |\n|---|---|---|');
  for (const row of Object.keys(columns[0]))
    console.log(`| ${row} | ${columns.map((column) => column[row]).join(' | ')} |`);
  console.log();
}
