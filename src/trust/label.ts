export const CONFIDENTIALITIES = ['public', 'sensitive', 'secret'] as const;
export type Confidentiality = (typeof CONFIDENTIALITIES)[number];
export type Integrity = 'trusted' | 'untrusted';

/** Something that raised a label. */
export interface Source {
  /** The kind of place: `workspace`, `credentials`, `input`, `parameter:NAME`, `mcp:SERVER`, `tool:NAME`. */
  origin: string;
  confidentiality: Confidentiality;
  /** The first thing read there, such as a file name. */
  detail?: string;
  /** The agents that carried it, in order. A long chain keeps its start and its end. */
  via?: string[];
}

/** Labels are immutable, and hold one source an origin, so their size does not grow with a run. */
export interface Label {
  confidentiality: Confidentiality;
  integrity: Integrity;
  sources: Source[];
}

export const PUBLIC: Label = { confidentiality: 'public', integrity: 'trusted', sources: [] };

const LONGEST_CHAIN = 8;

export function exceeds(level: Confidentiality, clearance: Confidentiality): boolean {
  return CONFIDENTIALITIES.indexOf(level) > CONFIDENTIALITIES.indexOf(clearance);
}

export function lower(a: Confidentiality, b: Confidentiality): Confidentiality {
  return exceeds(a, b) ? b : a;
}

export function labelFrom(
  origin: string,
  confidentiality: Confidentiality,
  integrity: Integrity,
  detail?: string,
): Label {
  return { confidentiality, integrity, sources: [{ origin, confidentiality, detail }] };
}

export const workspaceLabel = (path?: string): Label => labelFrom('workspace', 'sensitive', 'untrusted', path);
export const credentialLabel = (path: string): Label => labelFrom('credentials', 'secret', 'untrusted', path);
export const inputLabel = (): Label => labelFrom('input', 'public', 'untrusted');

/** The least label that covers both. */
export function join(a: Label, b: Label): Label {
  if (a === b || b === PUBLIC) return a;
  if (a === PUBLIC) return b;
  const added = b.sources.filter(
    (theirs) =>
      !a.sources.some(
        (ours) => ours.origin === theirs.origin && !exceeds(theirs.confidentiality, ours.confidentiality),
      ),
  );
  const confidentiality = exceeds(b.confidentiality, a.confidentiality) ? b.confidentiality : a.confidentiality;
  const integrity = b.integrity === 'untrusted' ? b.integrity : a.integrity;
  if (added.length === 0 && confidentiality === a.confidentiality && integrity === a.integrity) return a;
  const kept = a.sources.filter((ours) => !added.some((theirs) => theirs.origin === ours.origin));
  return { confidentiality, integrity, sources: [...kept, ...added] };
}

/** Notes that `agent` passed the data on. */
export function carriedBy(label: Label, agent: string): Label {
  if (label.sources.length === 0) return label;
  const extend = (via: string[] = []): string[] =>
    via.at(-1) === agent ? via : [...via.slice(0, LONGEST_CHAIN - 1), agent];
  return { ...label, sources: label.sources.map((source) => ({ ...source, via: extend(source.via) })) };
}

export function describeSource({ origin, detail, via }: Source): string {
  return `${origin}${detail ? ` (${detail})` : ''}${via?.length ? ` by way of ${via.join(' > ')}` : ''}`;
}
