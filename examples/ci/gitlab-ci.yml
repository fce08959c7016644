# Copy to .gitlab-ci.yml. It needs KUBECONFIG as a variable of type File, and the variable ROLLWRIGHT_GIT_URL
# (where to install rollwright from, such as git+https://example.com/rollwright.git#v0.2.0).
default:
  image: node:22
  before_script:
    - npm install --prefix /tmp/tools "$ROLLWRIGHT_GIT_URL"
    - export PATH="/tmp/tools/node_modules/.bin:$PATH"

diff:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    - rollwright deploy -f k8s/ --release shop --prune --dry-run

deploy:
  environment: production
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  script:
    - rollwright deploy -f k8s/ --release shop --prune --steps 1,50% --check-http 8080/ --timeout 10m

# Also for a deploy whose job was cancelled or killed. Running it twice goes back once.
undo:
  environment: production
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
      when: manual
      allow_failure: true
  script:
    - rollwright undo release/shop --timeout 10m
