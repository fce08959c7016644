FROM node:22-slim AS build
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY tsconfig.json ./
COPY scripts scripts
COPY src src
RUN npx tsx scripts/build.ts dist

# The bundle holds its libraries.
FROM node:22-slim
COPY package.json LICENSE /app/
COPY --from=build /app/dist /app/dist
USER 1000:1000
ENTRYPOINT ["node", "/app/dist/rollwright.js"]
CMD ["operator", "--listen=:8080"]
