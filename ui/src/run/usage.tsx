import type { ReactNode } from 'react';
import { money, number, plural } from '../model/format.ts';
import type { Box } from '../model/grouping.ts';
import { addSpend, type Spend } from '../model/story.ts';
import { Empty } from '../parts/badges.tsx';
import type { GroupedProps } from './panels.tsx';

const MOST_ROWS = 15;
const total = ({ input, output }: Spend): number => input + output;

export function UsageChart({ story, choose, grouping, chooseGroup }: GroupedProps) {
  const { view, byModel, byRole, state } = story;
  if (view.usage.model_calls === 0) return <Empty icon="runs" title="No model has answered yet" />;
  const byBox = new Map<Box, Spend>();
  for (const { id, usage } of view.tasks.values()) {
    const spend = {
      calls: usage.model_calls,
      input: usage.input_tokens,
      output: usage.output_tokens,
      cost: usage.cost,
    };
    if (spend.calls > 0) addSpend(byBox, grouping.boxOf.get(id) as Box, spend);
  }
  const boxName = (box: Box) => (
    <button
      type="button"
      className="link"
      onClick={() => (box.members.length > 1 ? chooseGroup(box) : choose(box.title))}
    >
      {box.title} {box.members.length > 1 && <span className="count">{plural(box.members.length, 'task')}</span>}
    </button>
  );
  const { input_tokens, output_tokens, cached_tokens, cost } = view.usage;
  const tile = (name: string, value: string, note?: string | false) => (
    <div className="card">
      <dt>{name}</dt>
      <dd>
        {value}
        <small>{note}</small>
      </dd>
    </div>
  );
  const limit = state.budget.cost === undefined ? undefined : `of ${money(state.budget.cost)} allowed`;
  return (
    <div className="scroll">
      <dl className="tiles">
        {tile('Input tokens', number(input_tokens), cached_tokens > 0 && `${number(cached_tokens)} cached`)}
        {tile('Output tokens', number(output_tokens))}
        {tile('Cost', money(cost), cost === null ? 'Give each model a price in the config.' : limit)}
      </dl>
      <Breakdown title="Task" rows={[...byBox]} name={boxName} />
      <Breakdown title="Model" rows={[...byModel]} name={String} />
      <Breakdown title="Role" rows={[...byRole]} name={String} />
    </div>
  );
}

function Breakdown<Key extends Box | string>({
  title,
  rows,
  name,
}: {
  title: string;
  rows: [Key, Spend][];
  name(key: Key): ReactNode;
}) {
  const sorted = rows.sort(([, a], [, b]) => total(b) - total(a));
  const most = Math.max(1, sorted[0] ? total(sorted[0][1]) : 0);
  return (
    <div className="card">
      <table className="table spend">
        <thead>
          <tr>
            <th>{title}</th>
            <th>
              <span className="legend">
                <span data-key="model">Input</span>
                <span data-key="critical">Output</span>
              </span>
            </th>
            <th className="figure">Calls</th>
            <th className="figure">Tokens</th>
            <th className="figure">Cost</th>
          </tr>
        </thead>
        <tbody>
          {sorted.slice(0, MOST_ROWS).map(([key, spend]) => (
            <tr key={typeof key === 'string' ? key : key.id}>
              <td>{name(key)}</td>
              <td title={`${number(spend.input)} in, ${number(spend.output)} out`}>
                <span className="share">
                  <i style={{ width: `${(spend.input / most) * 100}%` }} />
                  <i style={{ width: `${(spend.output / most) * 100}%` }} />
                </span>
              </td>
              <td className="figure quiet">{number(spend.calls)}</td>
              <td className="figure">{number(total(spend))}</td>
              <td className="figure quiet">{money(spend.cost)}</td>
            </tr>
          ))}
          {sorted.length > MOST_ROWS && (
            <tr>
              <td className="quiet" colSpan={3}>
                {number(sorted.length - MOST_ROWS)} more
              </td>
              <td className="figure">
                {number(sorted.slice(MOST_ROWS).reduce((sum, [, spend]) => sum + total(spend), 0))}
              </td>
              <td />
            </tr>
          )}
        </tbody>
      </table>
    </div>
  );
}
