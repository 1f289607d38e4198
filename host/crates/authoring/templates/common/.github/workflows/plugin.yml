# Tests, builds and checks the plugin on every push, and publishes it on a tag such as v1.2.0.
#
# Set these in the repository's settings:
#   variables  WITWIRE_GIT, the git URL to install Witwire from
#              PLUGIN_REPOSITORY, where to publish, as REGISTRY/TEAM/PLUGIN-NAME
#   secrets    REGISTRY_USER and REGISTRY_PASSWORD
#              COSIGN_PRIVATE_KEY and COSIGN_PASSWORD, from `cosign generate-key-pair`
name: plugin

on: [push, pull_request]

permissions:
  contents: read

jobs:
  plugin:
    runs-on: ubuntu-latest
    defaults:
      run:
        # The component is named after its folder.
        working-directory: PLUGIN-NAME
    env:
      WITWIRE_GIT: ${{ vars.WITWIRE_GIT }}
      PLUGIN_REPOSITORY: ${{ vars.PLUGIN_REPOSITORY }}
    steps:
      - uses: actions/checkout@v4
        with:
          path: PLUGIN-NAME

      # Change the key to move to a newer Witwire.
      - uses: actions/cache@v4
        id: witwire
        with:
          path: ~/.cargo/bin/witwire
          key: witwire-1-${{ runner.os }}

      - name: Install Witwire
        if: steps.witwire.outputs.cache-hit != 'true'
        run: cargo install --locked --git "$WITWIRE_GIT" witwire

      - name: Test
        run: {test}

      - name: Build
        run: witwire plugin build

      - name: Check
        run: witwire plugin check ./PLUGIN-NAME.wasm

      # Write this file with `witwire export RUN`.
      - name: Replay
        if: hashFiles('PLUGIN-NAME/tests/run.jsonl') != ''
        run: witwire replay tests/run.jsonl --plugin PLUGIN-NAME=./PLUGIN-NAME.wasm

      - name: Log in
        if: startsWith(github.ref, 'refs/tags/v')
        env:
          REGISTRY_USER: ${{ secrets.REGISTRY_USER }}
          REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: printenv REGISTRY_PASSWORD | docker login "${PLUGIN_REPOSITORY%%/*}" --username "$REGISTRY_USER" --password-stdin

      - name: Push
        if: startsWith(github.ref, 'refs/tags/v')
        env:
          COSIGN_PRIVATE_KEY: ${{ secrets.COSIGN_PRIVATE_KEY }}
          COSIGN_PASSWORD: ${{ secrets.COSIGN_PASSWORD }}
        run: |
          for tag in "${GITHUB_REF_NAME#v}" latest; do
            witwire plugin push ./PLUGIN-NAME.wasm "$PLUGIN_REPOSITORY:$tag" --sign env://COSIGN_PRIVATE_KEY --source "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
          done
