"""Model evaluation on analogies, word pairs, labelled documents and judged queries."""
