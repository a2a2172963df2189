import type { Label } from '../../../src/trust/label.ts';
import { LabelTags, Level } from '../parts/badges.tsx';
import { Icon } from '../parts/icon.tsx';

/** A label, and for each source that raised it, the agents that carried it here. */
export function Provenance({ label, choose }: { label: Label; choose?(task: string): void }) {
  return (
    <div className="provenance">
      <LabelTags label={label} />
      {label.sources.length === 0 && (
        <p className="quiet">Nothing raised it: all of this comes from the flow’s own text.</p>
      )}
      {label.sources.map(({ origin, confidentiality, detail, via = [] }) => (
        <div key={origin} className="source">
          <div className="source-head">
            <strong>{origin}</strong>
            {detail && <code>{detail}</code>}
            <Level level={confidentiality} />
          </div>
          {via.length > 0 && (
            <ol className="chain" aria-label="Carried by">
              {via.map((agent, step) => (
                <li key={step}>
                  <Icon name="next" />
                  <button type="button" className="chip" disabled={!choose} onClick={() => choose?.(agent)}>
                    {agent}
                  </button>
                </li>
              ))}
            </ol>
          )}
        </div>
      ))}
    </div>
  );
}
