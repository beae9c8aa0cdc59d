/** A remedy says that nothing is needed, or ends in something to paste: SQL, one of our commands, or a shell's. */
export function endsInCommand(remedy) {
  return /^None\b|;$|(^|: )(replorch |pg_isready |pg_dump |psql |--).*[^.]$/s.test(remedy);
}
