import type { Destination } from '../trust/gate.ts';
import { type Label, labelFrom } from '../trust/label.ts';
import type { Config } from './types.ts';

type Servers = Config['mcp_servers'];

/** A server's name from the config, or its URL without the query, which may hold a key. */
export function serverName(server: string): string {
  return /^https?:/i.test(server) ? server.replace(/[?#].*/s, '') : server;
}

/** The label of what an MCP server returns. */
export function serverLabel(server: string, servers: Servers): Label {
  return labelFrom(`mcp:${serverName(server)}`, servers[server]?.label ?? 'sensitive', 'untrusted');
}

/** An MCP server as a place where arguments go. `peers` are the servers that the flow lists with it. */
export function serverDestination(server: string, peers: readonly string[], servers: Servers): Destination {
  return {
    name: `the MCP server ${serverName(server)}`,
    clearance: servers[server]?.clearance ?? 'public',
    remedy: servers[server]
      ? `raise "clearance" for mcp_servers.${server} in the config`
      : 'add the server to "mcp_servers" in the config with a higher "clearance", and name it in the flow',
    accepts: [server, ...peers].map((peer) => `mcp:${serverName(peer)}`),
    approvable: true,
  };
}
