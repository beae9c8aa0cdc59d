# See docs/never-run.md before you rely on this image.
FROM node:20.20.2-bookworm-slim AS build
WORKDIR /opt/replorch
COPY . .
# npm ci builds too. Pruning, in place of a second install, keeps the versions of the lock file.
RUN npm ci --no-audit --no-fund && npm prune --omit=dev --ignore-scripts

FROM node:20.20.2-bookworm-slim
# pg_dump judges a cutover, and must be as new as the newest server. Debian's own is older.
RUN apt-get update && apt-get install -y --no-install-recommends postgresql-common ca-certificates \
  && /usr/share/postgresql-common/pgdg/apt.postgresql.org.sh -y && apt-get install -y --no-install-recommends postgresql-client-18 \
  && rm -rf /var/lib/apt/lists/*
COPY --from=build /opt/replorch/package.json /opt/replorch/
COPY --from=build /opt/replorch/node_modules /opt/replorch/node_modules
COPY --from=build /opt/replorch/dist /opt/replorch/dist
RUN ln -s /opt/replorch/dist/src/cli/main.js /usr/local/bin/replorch && install -d -o node -g node -m 700 /var/lib/replorch
ENV REPLORCH_DATA_DIR=/var/lib/replorch
USER node
VOLUME /var/lib/replorch
EXPOSE 8080
ENTRYPOINT ["replorch"]
CMD ["serve", "--host", "0.0.0.0"]
