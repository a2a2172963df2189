const ASKS =
  /^\W*(?:please|summari[sz]e|brief|write|give|prepare|list|report on|create|make|draft|produce|generate|compile|tell|show|describe|explain|provide|analy[sz]e|review|assess|turn|focus|keep|include|use|i need|i want|we need|can you|could you|what|who|when|where|why|how)\b|\b(?:sitrep|situation report|status report|briefing|summary|update (?:on|for))\b|\?$/i;

/** The part of a request that could report something: what is left without its instructions and questions. */
export function materialIn(request: string): string {
  const material = request.replace(/(?:[^.!?:\n]|[.!?:](?!\s|$))+[.!?:]?/g, (clause) =>
    ASKS.test(clause.trim()) ? '' : clause,
  );
  return /[\p{L}\p{N}]/u.test(material) ? material : '';
}
