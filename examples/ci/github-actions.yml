# Copy to .github/workflows/deploy.yml. It needs the secret KUBECONFIG (a kubeconfig's text) and the variable
# ROLLWRIGHT_GIT_URL (where to install rollwright from, such as git+https://example.com/rollwright.git#v0.2.0).
name: deploy

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  deploy:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - name: Install rollwright
        env:
          SOURCE: ${{ vars.ROLLWRIGHT_GIT_URL }}
          KUBECONFIG_TEXT: ${{ secrets.KUBECONFIG }}
        run: |
          npm install --prefix "$RUNNER_TEMP/tools" "$SOURCE"
          echo "$RUNNER_TEMP/tools/node_modules/.bin" >> "$GITHUB_PATH"
          (umask 077 && printenv KUBECONFIG_TEXT > "$RUNNER_TEMP/kubeconfig")
          echo "KUBECONFIG=$RUNNER_TEMP/kubeconfig" >> "$GITHUB_ENV"
      - name: Show what would change
        if: github.event_name == 'pull_request'
        run: rollwright deploy -f k8s/ --release shop --prune --dry-run
      - name: Deploy
        if: github.event_name == 'push'
        run: rollwright deploy -f k8s/ --release shop --prune --steps 1,50% --check-http 8080/ --timeout 10m
