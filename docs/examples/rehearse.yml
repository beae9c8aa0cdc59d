# Copy to .github/workflows/rehearse.yml. It expects repl-orchestrator among the project's devDependencies,
# the schema in db/schema.sql and the migrations in db/migrations.
name: Rehearse migrations
on:
  pull_request:
    paths: [db/migrations/**]
permissions:
  contents: read
jobs:
  rehearse:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      # It downloads the schema's version of PostgreSQL, if the runner has another.
      - uses: mamba-org/setup-micromamba@v1
      - run: npm ci
      - name: Rehearse the new migrations on the schema as it was before them
        env:
          BASE: ${{ github.event.pull_request.base.sha }}
        run: |
          git show "$BASE:db/schema.sql" > "$RUNNER_TEMP/schema.sql"
          mapfile -t added < <(git diff --name-only --diff-filter=A "$BASE...HEAD" -- 'db/migrations/*.sql' ':!*down.sql' | sort -V)
          [ "${#added[@]}" -gt 0 ] || exit 0
          npx replorch rehearse --schema-file "$RUNNER_TEMP/schema.sql" --heal-policy follow --format github "${added[@]}"
