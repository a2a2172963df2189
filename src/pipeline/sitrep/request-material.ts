const COMMAND =
  /^\W*(?:please|summari[sz]e|brief|write|give|prepare|list|report on|create|make|draft|produce|generate|compile|tell|show|describe|explain|provide|analy[sz]e|review|assess|turn|focus|keep|include|use|i need|i want|we need|can you|could you)\b(?! of\b)/i;
const QUESTION = /^\W*(?:what|who|why|how|(?:when|where) (?:did|do|does|is|are|was|were|will|has|have))\b|\?$/i;
const DELIVERABLE = /\b(?:sitrep|situation report|status report|briefing|summary|update (?:on|for))\b/i;
/** "A briefing on the flood" asks for one; "The mayor gave a briefing" reports one. */
const PAST_VERB =
  /(?<!\b(?:a|an|the) )\b(?:\w{2,}[^e\W]ed|was|were|had|gave|held|sent|wrote|took|made|said|got|began|came|went)\b/i;

function asks(clause: string): boolean {
  return (
    COMMAND.test(clause) ||
    QUESTION.test(clause) ||
    (DELIVERABLE.test(clause) && (clause.endsWith(':') || !PAST_VERB.test(clause)))
  );
}

/** The part of a request that could report something: what is left without its instructions and questions. */
export function materialIn(request: string): string {
  const material = request.replace(/(?:[^.!?:\n]|[.!?:](?!\s|$))+[.!?:]?/g, (clause) =>
    asks(clause.trim()) ? '' : clause,
  );
  return /[\p{L}\p{N}]/u.test(material) ? material : '';
}
