/** Words that code found in a source, and where. */
export interface Citation {
  source: string;
  /** In the text as it was read; for PDF, Word, HTML and CSV that is the extracted text. */
  line: number;
  /** The source's own characters, with each run of white space as one space. */
  quote: string;
}

export interface SitrepEvent extends Citation {
  /**
   * ISO 8601, as precise as the source is: `2026-03-12`, `2026-03-12T09:02`, with an offset if it gives one,
   * `--03-12` with no year, `T09:02` with no date. Null when the source gives no time or an ambiguous one.
   */
  time: string | null;
  description: string;
  /** Other places that report the same event. */
  also: Citation[];
}

export interface Sitrep {
  title: string;
  /** The first and last dated event. */
  period: { from: string; to: string } | null;
  summary: string;
  /** In order of time, undated ones last. */
  events: SitrepEvent[];
  assessment: string;
  actions: string[];
  gaps: string[];
  sources: string[];
}
