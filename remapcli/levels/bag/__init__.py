"""The bag level, which scores a concept pair from all the sentences that mention it."""
