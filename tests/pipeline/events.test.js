import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { matchPattern } from '../../src/pipeline/patterns.ts';
import { mergeFindings, verifyClaims } from '../../src/pipeline/sitrep/events.ts';
import { materialIn } from '../../src/pipeline/sitrep/request-material.ts';
import { cutIntoSections } from '../../src/pipeline/sitrep/sections.ts';

/** Each source is its text, followed by what a model claims of it: a quotation, or a quotation and a description. */
function report(...given) {
  const sources = given.map(([text], index) => ({ name: `s${index}`, text }));
  const parts = given.map(([text, ...claims], source) =>
    verifyClaims(
      claims.map((claim) => (Array.isArray(claim) ? { quote: claim[0], what: claim[1] } : { quote: claim, what: '' })),
      { source, start: 0, end: text.length, line: 1 },
      sources[source],
    ),
  );
  const { events, gaps } = mergeFindings(
    parts.flatMap(({ found }) => found),
    sources,
  );
  return { events, gaps: [...parts.flatMap((part) => part.gaps), ...gaps] };
}

describe('splitting', () => {
  it('loses nothing, keeps to the size, and knows each section’s line', () => {
    const pieces = fc.array(fc.constantFrom('word ', 'End. ', '\n', '\n\n', '# H\n', 'x'.repeat(30), '😀'), {
      maxLength: 80,
    });
    const property = fc.property(pieces, fc.integer({ min: 8, max: 60 }), (list, size) => {
      const text = list.join('');
      const sections = cutIntoSections(text, 0, size);
      const parts = sections.map(({ start, end }) => text.slice(start, end));
      expect(parts.join('').replace(/\s/g, '')).toBe(text.replace(/\s/g, ''));
      expect(parts.every((part) => part.length <= size && part.isWellFormed())).toBe(true);
      expect(sections.map(({ line }) => line)).toEqual(
        sections.map(({ start }) => text.slice(0, start).split('\n').length),
      );
    });
    fc.assert(property, { seed: 4, numRuns: 200 });
  });
});

describe('quotations', () => {
  it('are found whatever their case, spacing and punctuation, and given in the source’s own words', () => {
    const { events } = report(['Intro.\nThe “North”  pump\nfailed — twice.', 'the "north" pump failed - twice']);
    expect(events).toMatchObject([{ quote: 'The “North” pump failed — twice.', source: 's0', line: 2 }]);
  });

  it('drop an event, with a gap, when the words are not there or are too few to prove anything', () => {
    const { events, gaps } = report(['The pump failed at the north gate.', 'The pump exploded', ['the', 'A riot'], '']);
    expect(events).toEqual([]);
    expect(gaps).toEqual([
      expect.stringContaining('The pump exploded'),
      expect.stringContaining('A riot'),
      expect.any(String),
    ]);
  });

  it('that a model rearranged lead to the one sentence with all their words, which then speaks for itself', () => {
    const text = 'Intro.\nOn 8 June the bank sued the firm.\nA lawyer resigned.';
    const { events, gaps } = report([
      text,
      ['The firm sued the bank on 8 June', 'Firm sued bank'],
      'The bank sued a lawyer',
    ]);
    const sentence = 'On 8 June the bank sued the firm.';
    expect(events).toMatchObject([{ quote: sentence, description: sentence, line: 2 }]);
    expect(gaps).toHaveLength(1);
  });

  it('are found in a language that has no spaces', () => {
    expect(report(['晴れ。北門のポンプが故障した。', 'ポンプが故障']).events[0].quote).toBe('北門のポンプが故障した。');
  });

  it('take the place of a description that reorders their words', () => {
    const text = 'The strike ended with a pay deal.';
    expect(report([text, [text, 'Pay deal ended']]).events[0].description).toBe(text);
  });

  it('take the place of a description that says more, or the opposite', () => {
    const text = 'Police denied that the dam had burst.\nCrews rescued 12 people.\nThe road was closed by a landslide.';
    const claims = [
      ['the dam had burst', 'Dam burst'],
      ['Crews rescued 12 people', 'Crews rescued 120 people'],
      ['road was closed', 'Road closed by landslide'],
    ];
    expect(report([text, ...claims]).events.map(({ description }) => description)).toEqual([
      'Police denied that the dam had burst.',
      'Crews rescued 12 people.',
      'Road closed by landslide',
    ]);
  });
});

describe('times', () => {
  it.each([
    ['The pump failed on 3 April 2026 at 14:05 UTC.', '2026-04-03T14:05Z'],
    ['The pump failed on Apr. 3, 2026.', '2026-04-03'],
    ['The pump failed on\n3 April 2026.', '2026-04-03'],
    ['2026-04-03T10:00:09+02:00 The pump failed', '2026-04-03T10:00:09+02:00'],
    ['140615Z MAY 26 The pump failed.', '2026-05-14T06:15Z'],
    ['Log of 12 March 2026\n\n09:02 The pump failed.', '2026-03-12T09:02'],
    ['12 March 2026\n23:50 All quiet.\n00:10 The pump failed.', '2026-03-13T00:10'],
    ['## 7 September 2026\n\n- The pump failed.', '2026-09-07'],
    ['## 7 September 2026\nRain.\n## Older news\nThe pump failed.', null],
    ['Date: 20 January 2026\n\nThe pump failed on 28 December.', '2025-12-28'],
    ['Date: 20 January 2026\n\nThe pump failed.', null],
    ['when: 2026-02-03; note: It rained. The pump failed.', '2026-02-03'],
    ['2026-02-03 10:15 It rained. The pump failed.', '2026-02-03T10:15'],
    ['It rained on 3 May 2026. The pump failed.', null],
    ['The pump failed on 4 May.', '--05-04'],
    ['The pump failed at 0930 hours.', 'T09:30'],
    ['The pump failed 2 days ago, for two days, at 3/4 load.', null],
    ['The pump failed on 01.02.2024.', '2024-02-01'],
    ['The pump failed on 01/02/2024. It ran on 25/02/2024.', '2024-02-01'],
    ['The pump failed on 01/02/2024. It ran on 02/25/2024.', '2024-01-02'],
  ])('in %j give %s', (text, time) => {
    expect(report([text, 'The pump failed']).events[0].time).toBe(time);
  });

  it('are not guessed when day and month could be either way round', () => {
    const { events, gaps } = report(['The pump failed on 01/02/2024.', 'The pump failed']);
    expect(events[0].time).toBeNull();
    expect(gaps).toEqual([expect.stringMatching(/line 1: 01\/02\/2024.*YYYY-MM-DD/)]);
  });

  it('order the events, across zones, with undated ones last', () => {
    const lines = [
      'The gate was bent.',
      '2026-04-03T09:00Z Power came back.',
      '2026-04-03T10:00+02:00 Power was lost.',
    ];
    expect(report([lines.join('\n'), ...lines]).events.map(({ line }) => line)).toEqual([3, 2, 1]);
  });
});

describe('merging', () => {
  const each = (...texts) => report(...texts.map((text) => [text, text])).events;

  it('makes one event of two tellings, and keeps both citations', () => {
    const events = each('On 3 April 2026 the Arle burst its banks.', 'The river Arle burst its banks on 3 April 2026.');
    expect(events).toMatchObject([{ source: 's0', also: [{ source: 's1' }] }]);
  });

  it.each([
    ['The north gate was closed today.', 'The south gate was closed today.'],
    ['Van 7 lost a tyre today.', 'Van 12 lost a tyre today.'],
    ['The main gate was closed today.', 'The main gate was not closed today.'],
    ['The red van crashed near town.', 'The tan bus crashed near town.'],
    ['The main gate closed on 3 May 2026.', 'The main gate closed on 4 May 2026.'],
  ])('keeps %j apart from %j', (a, b) => {
    expect(each(a, b)).toHaveLength(2);
  });

  it('keeps the same words apart when they stand under different dates', () => {
    const text = '# 1 May 2026\nThe pump failed.\n# 2 May 2026\nThe pump failed.';
    const { events } = report([text, 'The pump failed', 'The pump failed', 'The pump failed']);
    expect(events.map(({ time, also }) => [time, also.length])).toEqual([
      ['2026-05-01', 0],
      ['2026-05-02', 0],
    ]);
  });
});

describe('a request', () => {
  it('is material only where it reports something', () => {
    expect(materialIn("Summarize this week's cyber threat landscape")).toBe('');
    expect(materialIn('Write a SITREP: the pump failed at 09:00. What now?').trim()).toBe('the pump failed at 09:00.');
    expect(materialIn('A detailed briefing on the flood. When did it start')).toBe('');
    const events = 'When the storm hit on 3 May, the bridge closed. The mayor gave a briefing. Use of the ferry ended.';
    expect(materialIn(`Brief me. ${events}`).trim()).toBe(events);
  });

  it.each([
    ['Route support tickets by category', 'classification'],
    ['For each review, write a reply', 'batch_processing'],
    ['Extract the total from a PDF', 'extract_format'],
    ['A gift shop finally', 'multi_step'],
    ['Specify a tall lifeboat', 'multi_step'],
  ])('such as %j has the pattern %s', (request, pattern) => {
    expect(matchPattern(request).pattern).toBe(pattern);
  });
});
