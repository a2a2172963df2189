import { money, number } from '../model/format.ts';
import type { Spend } from '../model/story.ts';
import { Empty } from '../parts/badges.tsx';
import type { ViewProps } from './panels.tsx';

const MOST_ROWS = 15;
const total = ({ input, output }: Spend): number => input + output;

export function UsageChart({ story, choose }: ViewProps) {
  const { view, byModel, byRole, state } = story;
  if (view.usage.model_calls === 0) return <Empty icon="runs" title="No model has answered yet" />;
  const byTask = [...view.tasks.values()]
    .filter(({ usage }) => usage.model_calls > 0)
    .map(({ id, usage }): [string, Spend] => [
      id,
      { calls: usage.model_calls, input: usage.input_tokens, output: usage.output_tokens, cost: usage.cost },
    ]);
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
      <Breakdown title="Model" rows={[...byModel]} />
      <Breakdown title="Role" rows={[...byRole]} />
      <Breakdown title="Task" rows={byTask} onChoose={choose} />
    </div>
  );
}

function Breakdown({
  title,
  rows,
  onChoose,
}: {
  title: string;
  rows: [string, Spend][];
  onChoose?(name: string): void;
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
          {sorted.slice(0, MOST_ROWS).map(([name, spend]) => (
            <tr key={name}>
              <td title={name}>
                {onChoose ? (
                  <button type="button" className="link" onClick={() => onChoose(name)}>
                    {name}
                  </button>
                ) : (
                  name
                )}
              </td>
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
