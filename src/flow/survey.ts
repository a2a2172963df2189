import { WeirError } from '../base/errors.ts';
import { aliasChain } from '../config/aliases.ts';
import type { Problem } from '../config/problems.ts';
import { serverDestination, serverName } from '../config/server-trust.ts';
import type { Config } from '../config/types.ts';
import type { Operation } from '../trust/capabilities.ts';
import { agentDestination, type Destination, gate, modelDestination } from '../trust/gate.ts';
import { type Confidentiality, carriedBy, describeSource, join, type Label, lower, PUBLIC } from '../trust/label.ts';
import { mapStations, type Station } from './survey-map.ts';
import type { FlowDefinition } from './types.ts';

export interface Endpoint {
  kind: 'model' | 'mcp';
  name: string;
  /** A URL without its query, or a program without its arguments. Absent where only a run can tell. */
  address?: string;
  clearance: Confidentiality;
  agents: string[];
}

export interface Survey {
  endpoints: Endpoint[];
  /** What each agent may do beyond reading the workspace. */
  grants: { agent: string; grants: string[] }[];
  /** An error is a path that the gate must refuse. A warning is one that it may refuse, or a way out for private data. */
  problems: Problem[];
}

/** Tells, without running anything, where a flow's data can go. `allow` is what `--allow` adds to every agent. */
export function surveyFlow(flow: FlowDefinition, config: Config, allow: readonly Operation[] = []): Survey {
  const stations = mapStations(flow, config, allow);
  const endpoints = new Map<string, Endpoint>();
  const note = (endpoint: Omit<Endpoint, 'agents'>, agent: string) => {
    const key = JSON.stringify(endpoint);
    if (!endpoints.has(key)) endpoints.set(key, { ...endpoint, agents: [] });
    endpoints.get(key)?.agents.push(agent);
  };
  const destinations = new Map<Station, Destination>();
  for (const station of stations) {
    if (!station.model) continue;
    const { settled, ...model } = describeModel(station.model, config);
    note(model, station.id);
    for (const server of station.servers) note(describeServer(server, config), station.id);
    // With no model named, the run may find the embedded one, so nothing is certain to be refused on its account.
    const ceiling = settled ? modelDestination(model.name, model.clearance) : undefined;
    destinations.set(station, agentDestination(station.id, station.clearance, ceiling));
  }

  const certain = spread(stations, destinations, true);
  const possible = spread(stations, destinations, false);
  const problems: Problem[] = [];
  for (const [station, destination] of destinations) {
    const add = (severity: Problem['severity'], message: string) =>
      problems.push({ severity, message, file: station.file, path: station.path });
    const must = gate(certain.arriving.get(station) ?? PUBLIC, destination);
    const may = gate(possible.arriving.get(station) ?? PUBLIC, destination);
    if (must.verdict !== 'allow') add('error', `This cannot run: ${must.reason}`);
    else if (may.verdict !== 'allow') add('warning', `This is refused if the data is read: ${may.reason}`);
    for (const server of station.servers) {
      const risk = wayOut(
        possible.held.get(station) ?? PUBLIC,
        serverDestination(server, station.servers, config.mcp_servers),
      );
      if (risk) add('warning', `"${station.id}" ${risk}`);
    }
  }
  const grants = stations.flatMap(({ id, grants: held }) => (held.length > 0 ? { agent: id, grants: held } : []));
  return { endpoints: [...endpoints.values()], grants, problems };
}

/**
 * Carries labels along the links until nothing rises. `arriving` is what is put to each station unasked, and `held` is
 * what the gate lets in. With `certain`, only what does not depend on a model's choice counts.
 */
function spread(stations: Station[], destinations: Map<Station, Destination>, certain: boolean) {
  const arriving = new Map(stations.map((station) => [station, station.given]));
  const admit = (label: Label, station: Station) => admitted(label, destinations.get(station));
  const held = new Map(
    stations.map((station) => [
      station,
      admit(certain ? station.given : join(station.given, station.readable), station),
    ]),
  );
  // A set visits what is added to it while it is being read.
  const waiting = new Set(stations);
  for (const station of waiting) {
    waiting.delete(station);
    const output = leaving(held.get(station) as Label, station);
    for (const { to, how } of station.next) {
      if (certain && how !== 'always') continue;
      if (how !== 'offered') arriving.set(to, join(arriving.get(to) as Label, output));
      const raised = join(held.get(to) as Label, admit(output, to));
      if (raised !== held.get(to)) waiting.add(to);
      held.set(to, raised);
    }
  }
  return { arriving, held };
}

/** The part of a label that the gate lets through. */
function admitted(label: Label, to: Destination | undefined): Label {
  if (!to || gate(label, to).verdict === 'allow') return label;
  return label.sources
    .map((source): Label => ({ ...label, confidentiality: source.confidentiality, sources: [source] }))
    .filter((part) => gate(part, to).verdict === 'allow')
    .reduce(join, PUBLIC);
}

function leaving(label: Label, { id, model, declassify: level }: Station): Label {
  const carried = model ? carriedBy(label, id) : label;
  if (!level) return carried;
  const sources = carried.sources.map((source) => ({
    ...source,
    confidentiality: lower(source.confidentiality, level),
  }));
  return { ...carried, confidentiality: lower(carried.confidentiality, level), sources };
}

/** Private data and a way out. The third ingredient, untrusted text, comes with the server's own results. */
function wayOut(label: Label, server: Destination): string | undefined {
  if (gate(label, { ...server, clearance: 'public' }).verdict === 'allow') return undefined;
  const exposed = label.sources.filter(
    ({ origin, confidentiality }) => confidentiality !== 'public' && !server.accepts?.includes(origin),
  );
  const outcomes = {
    allow: 'Its clearance lets that data through unasked, so text that the agent reads could make it leak.',
    ask: 'Once it has read that data, each call waits for approval.',
    refuse: 'Once it has read secret data, its calls are refused.',
  };
  return (
    `joins private data from ${exposed.map(describeSource).join(', ')}, untrusted text, and a way out through ` +
    `${server.name}. ${outcomes[gate(label, server).verdict]} To part them, call the server from an agent that ` +
    'reads nothing private, such as one with "operations: []".'
  );
}

function describeModel({ name = 'default', url }: NonNullable<Station['model']>, { models, providers }: Config) {
  const prefixOf = (model = '') => /^([^/]+)\//.exec(model)?.[1] ?? '';
  const chain = aliasChain(name, models);
  const model = chain.at(-1) as string;
  const prefix = prefixOf(model);
  const home = providers[prefixOf(aliasChain('default', models).at(-1))];
  const own = home && ['openai-compatible', 'ollama'].includes(home.type) ? home : undefined;
  const provider = url
    ? Object.values(providers).find((known) => readable(() => known.base_url) === url)
    : (providers[prefix] ?? (prefix ? undefined : (providers.default ?? own)));
  const embedded = !url && (provider?.type ?? prefix) === 'embedded';
  const declared = chain.map((step) => models[step]?.clearance).find(Boolean) ?? provider?.clearance;
  const address = url ?? readable(() => provider?.base_url);
  return {
    kind: 'model' as const,
    name: model,
    address: address && serverName(address),
    clearance: declared ?? (embedded ? 'secret' : 'sensitive'),
    settled: Boolean(model !== 'default' || url || provider || declared),
  };
}

function describeServer(server: string, { mcp_servers }: Config): Omit<Endpoint, 'agents'> {
  const settings = mcp_servers[server];
  const address = settings ? readable(() => settings.url ?? settings.command) : server;
  const { clearance } = serverDestination(server, [], mcp_servers);
  return { kind: 'mcp', name: serverName(server), address: address && serverName(address), clearance };
}

/** A setting whose environment variable is unset stops a run that uses it, but not a survey. */
function readable<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (error instanceof WeirError) return undefined;
    throw error;
  }
}
