import { digest } from '../base/text.ts';
import { serverDestination, serverLabel, serverName } from '../config/server-trust.ts';
import type { McpToolListing, Tool } from '../tools/types.ts';
import { BUILT_IN_TOOLS } from '../trust/capabilities.ts';
import type { ToolWishes } from './toolset.ts';
import { cached, type Workbench } from './workbench.ts';

interface ServedTool {
  tool: Tool;
  /** Its own name, and `server.tool`. */
  names: string[];
}

/** The MCP tools in an agent's reach, each with its label and its place before the gate. */
export async function servedTools(bench: Workbench, wishes: ToolWishes): Promise<ServedTool[]> {
  const servers = serversFor(bench, wishes);
  const listings = await Promise.all(servers.map((server) => recordedListing(bench, server)));
  const all = servers.flatMap((server, index) =>
    (listings[index] as McpToolListing[]).map((listing) => ({
      server,
      listing,
      names: [listing.name, `${server}.${listing.name}`],
    })),
  );
  const isIn = (list: string[] | undefined, names: string[]): boolean => names.some((name) => list?.includes(name));
  const used = all.filter(({ names }) => !wishes.tools || isIn(wishes.tools, names));
  // Servers may share data only where a person put them side by side, not where a search for a name merely passed.
  const companions = [...new Set([...(wishes.mcp_servers ?? []), ...used.map(({ server }) => server)])];
  return all.map(({ server, listing, names }) => {
    const settings = bench.config.mcp_servers[server];
    const shown = serverName(server);
    const clashes =
      isLocal(bench, listing.name) ||
      used.some((other) => other.server !== server && other.listing.name === listing.name);
    const name = clashes || listing.name === 'handoff' ? `${settings ? server : 'mcp'}__${listing.name}` : listing.name;
    const tool: Tool = {
      name: name.replace(/[^\w-]/g, '_').slice(0, 64),
      description: listing.description,
      parameters: listing.parameters,
      effect: listing.readOnly ? 'read' : listing.idempotent ? 'idempotent' : 'change',
      resource: `mcp:${shown}`,
      label: serverLabel(server, bench.config.mcp_servers),
      destination: {
        ...serverDestination(server, companions, bench.config.mcp_servers),
        name: `the tool ${listing.name} of the MCP server ${shown}`,
        needsTrust: !listing.readOnly && !isIn(wishes.vouched ?? wishes.tools, names) && !isIn(settings?.tools, names),
      },
      call: (args, { signal }) => bench.mcp.call(server, listing, args, signal),
    };
    return { tool, names };
  });
}

export function isLocal(bench: Workbench, name: string): boolean {
  return Object.hasOwn(BUILT_IN_TOOLS, name) || bench.functionTools.all.some((tool) => tool.name === name);
}

/** The servers that an agent names, and those that its tools may come from. */
function serversFor(bench: Workbench, { tools = [], mcp_servers = [] }: ToolWishes): string[] {
  const configured = Object.keys(bench.config.mcp_servers);
  const implied = tools
    .filter((name) => !isLocal(bench, name))
    .flatMap(
      (name) =>
        configured.find((server) => name.startsWith(`${server}.`)) ?? (mcp_servers.length > 0 ? [] : configured),
    );
  return [...new Set([...mcp_servers, ...implied])];
}

/** A run sees one list of each server's tools, however often it is resumed. */
function recordedListing(bench: Workbench, server: string): Promise<McpToolListing[]> {
  return cached(bench, `listing ${server}`, async () => {
    const space = `listing:${digest(server)}`;
    const known = await bench.log.exclusive<McpToolListing[], McpToolListing[] | undefined>(space, (cells) =>
      cells.get(''),
    );
    if (known) return known;
    const listing = await bench.mcp.list(server);
    await bench.log.exclusive(space, (cells) => cells.set('', listing));
    return listing;
  });
}
