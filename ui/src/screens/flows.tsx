import { useState } from 'react';
import type { FlowList, OfferedFlow } from '../../../src/server/shapes.ts';
import { useLoad } from '../model/api.ts';
import { href } from '../model/route.ts';
import { Kind, Notice } from '../parts/badges.tsx';

export function FlowsScreen() {
  const { value, error } = useLoad<FlowList>('flows');
  const [search, setSearch] = useState('');
  const matches = ({ ref, name, description }: OfferedFlow) =>
    `${ref} ${name} ${description}`.toLowerCase().includes(search.toLowerCase());
  const flows = value?.flows.filter(matches) ?? [];
  const own = flows.filter(({ shipped }) => !shipped);
  return (
    <div className="page">
      <title>Flows · Weir</title>
      <header className="page-head">
        <div>
          <h1>Flows</h1>
          <p>Pick one to see its graph and start it.</p>
        </div>
        <input
          type="search"
          aria-label="Find a flow"
          placeholder="Find a flow"
          onChange={({ target }) => setSearch(target.value)}
        />
      </header>
      <Notice>{error?.message}</Notice>
      {value && (
        <>
          <h2 className="section-title">
            In this folder <span className="mono">{value.folder}</span>
          </h2>
          {own.length > 0 ? <Cards flows={own} /> : <p className="placeholder">No flow file was found here.</p>}
          <h2 className="section-title">Shipped with Weir</h2>
          <Cards flows={flows.filter(({ shipped }) => shipped)} />
        </>
      )}
    </div>
  );
}

function Cards({ flows }: { flows: OfferedFlow[] }) {
  return (
    <div className="cards">
      {flows.map(({ ref, name, description, kind, shipped }) => (
        <a key={ref} className="card flow-card" href={href('flow', { ref })}>
          <h3>{name}</h3>
          <p>{description}</p>
          <footer>
            <Kind kind={kind} />
            {!shipped && <span className="mono quiet clip">{ref}</span>}
          </footer>
        </a>
      ))}
    </div>
  );
}
