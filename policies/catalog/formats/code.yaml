# yaml-language-server: $schema=../../../schemas/formats.schema.json
# Source hosts, package registries and build services.
github-token:
  shape:
    - "gh(p|o|u|s|r)_{alnum:30,36,255}"
    - "github_pat_{word:36,82,255}"
    - "ghs_<digit:1,7,12>_eyJ<url:10,33,512>.<url:20,300,2048>.{url:20,86,512}"
  hosts:
    [api.github.com, github.com, uploads.github.com, codeload.github.com, raw.githubusercontent.com,
     api.githubcopilot.com, models.github.ai, ghcr.io]
  examples: ["16C7e42F", "1B4a2e77"]
  variables: [GITHUB_TOKEN, GH_TOKEN, GITHUB_PERSONAL_ACCESS_TOKEN]
gitlab-token:
  shape:
    - "glpat-{url:20,20,310}"
    - "glpat-{url:27,40,300}.<lower:2>.<lower:9>"
  hosts: [gitlab.com, registry.gitlab.com]
  variables: [GITLAB_TOKEN]
gitlab-deploy-token:
  shape: "gldt-{url:20,20,64}"
  hosts: [gitlab.com]
gitlab-runner-token:
  shape:
    - "glrt-{url:20,20,300}"
    - "GR1348941{url:20,20,32}"
  hosts: [gitlab.com]
gitlab-trigger-token:
  shape: "glptt-{url:20,40,64}"
  hosts: [gitlab.com]
gitlab-service-token:
  shape: "gl(cbt|ft|imt|agent|oas|soat|ffct)-{url:20,26,80}"
  hosts: [gitlab.com]
bitbucket-app-password:
  shape: "ATBB{alnum:24,32,40}"
  hosts: [api.bitbucket.org, bitbucket.org]
atlassian-token:
  shape: "AT(A|C)TT3xFfG(F|N)0{url:100,170,300}"
  hosts: [api.atlassian.com, api.bitbucket.org]
  tenants: ["*.atlassian.net"]
  variables: [JIRA_API_TOKEN, CONFLUENCE_API_TOKEN]
sourcegraph-token:
  shape:
    - "sgp_{hex:40}"
    - "sgp_<hex:16>_{hex:40}"
    - "sgp_local_{hex:40}"
  hosts: [sourcegraph.com]
  tenants: ["*.sourcegraph.com"]
npm-token:
  shape: "npm_{alnum:32,36,48}"
  variables: [NPM_TOKEN, NODE_AUTH_TOKEN]
pypi-token:
  shape: "pypi-AgE(IcHlwaS5vcmc|NdGVzdC5weXBpLm9yZw){url:50,150,1024}"
rubygems-key:
  shape: "rubygems_{hex:44,48,64}"
nuget-key:
  shape: "oy2{lower:43}"
crates-token:
  shape: "cio{alnum:32}"
  variables: [CARGO_REGISTRY_TOKEN]
clojars-token:
  shape: "CLOJARS_{lower:56,60,64}"
docker-token:
  shape: "dckr_(pat|oat)_{url:24,27,64}"
artifactory-key:
  shape:
    - "AKCp{alnum:60,69,80}"
    - "cmVmdGtuOjAx<alnum:16>{alnum:30,36,48}"
circleci-token:
  shape: "CCI(PAT|PRJ)_<alnum:20,22,24>_{hex:40}"
  hosts: [circleci.com]
  variables: [CIRCLE_TOKEN]
buildkite-token:
  shape: "bk(ua|aa|ct|ar)_{alnum:40,40,80}"
  hosts: ["{api,graphql,agent}.buildkite.com"]
harness-token:
  shape: "(pat|sat).<url:22>.<hex:24>.{alnum:20,20,32}"
  hosts: [app.harness.io]
octopus-key:
  shape: "API-{upper:26,30,34}"
  tenants: ["*.octopus.app"]
sonar-token:
  shape: "sq(u|p|a)_{hex:40}"
  hosts: [sonarcloud.io]
  variables: [SONAR_TOKEN]
snyk-token:
  hosts: [api.snyk.io]
  variables: [SNYK_TOKEN]
postman-key:
  shape: "PMAK-<hex:24>-{hex:32,34,40}"
  hosts: [api.getpostman.com, api.postman.com]
readme-key:
  shape: "rdme_{lower:64,70,80}"
  hosts: [dash.readme.com, api.readme.com]
prefect-key:
  shape: "pn(u|b)_{alnum:32,36,48}"
  hosts: [api.prefect.cloud]
trigger-dev-key:
  shape: "tr_(dev|prod|stg|pat)_{alnum:20,20,48}"
  hosts: [api.trigger.dev]
