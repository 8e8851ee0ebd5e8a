# yaml-language-server: $schema=../../../schemas/formats.schema.json
# Databases, monitoring and analytics.
supabase-token:
  shape: "sbp_(|oauth_|v0_){hex:40}"
  hosts: [api.supabase.com, mcp.supabase.com]
  variables: [SUPABASE_ACCESS_TOKEN]
supabase-secret-key:
  shape: "sb_secret_{url:24,31,64}"
  tenants: ["*.supabase.co"]
  variables: [SUPABASE_SERVICE_ROLE_KEY, SUPABASE_SERVICE_KEY]
supabase-publishable-key:
  shape: "sb_publishable_<url:24,31,64>"
  public: true
planetscale-token:
  shape: "pscale_(tkn|oauth)_{url:32,43,64}"
  hosts: [api.planetscale.com]
planetscale-password:
  shape: "pscale_pw_{url:32,43,64}"
  hosts: ["*.connect.psdb.cloud", "*.connect.psdb.cloud:3306"]
  tenants: ["*.psdb.cloud"]
neon-key:
  shape: "napi_{lower:56,64,80}"
  hosts: [console.neon.tech]
neon-password:
  shape: "npg_{alnum:12,12,24}"
  tenants: ["*.neon.tech"]
aiven-password:
  shape: "AVNS_{url:16,19,32}"
  tenants: ["*.aivencloud.com"]
mongodb-atlas-secret:
  shape: "mdb_sa_sk_{url:32,40,64}"
  hosts: [cloud.mongodb.com]
cockroach-key:
  shape: "CCDB1_<alnum:22>_{alnum:36,40,48}"
  hosts: [cockroachlabs.cloud]
xata-key:
  shape: "xau_{alnum:30,33,48}"
  hosts: [api.xata.io]
  tenants: ["*.xata.sh"]
databricks-token:
  shape: "dapi{hex:32}"
  hosts: [accounts.cloud.databricks.com, accounts.azuredatabricks.net]
  tenants: ["*.databricks.com", "*.azuredatabricks.net"]
  variables: [DATABRICKS_TOKEN]
dbt-token:
  shape: "dbt(c|u)_{url:40,50,64}"
  hosts: [cloud.getdbt.com, "*.cloud.getdbt.com", "{emea,au}.dbt.com"]
  tenants: ["*.getdbt.com", "*.dbt.com"]
grafana-service-token:
  shape: "glsa_{alnum:32}_<hex:8>"
  tenants: ["*.grafana.net"]
grafana-cloud-token:
  shape: "glc_eyJ<base64:40>{base64:40,100,400}"
  hosts: [grafana.com]
  tenants: ["*.grafana.net"]
grafana-api-key:
  shape: "eyJrIjoi{alnum:42}<base64:8,30,300>"
  tenants: ["*.grafana.net"]
sentry-user-token:
  shape: "sntry(u|a|i)_{hex:64}"
  hosts: [sentry.io, "{us,de}.sentry.io"]
  tenants: ["*.sentry.io"]
  variables: [SENTRY_AUTH_TOKEN]
sentry-org-token:
  shape: "sntrys_eyJ<base64:40,120,400>(|=|==)_{base64:43}"
  hosts: [sentry.io, "{us,de}.sentry.io"]
  tenants: ["*.sentry.io"]
elastic-cloud-key:
  shape: "essu_{base64:60,92,200}"
  hosts: [api.elastic-cloud.com]
  tenants: ["*.elastic.cloud", "*.elastic-cloud.com", "*.found.io", "*.cloud.es.io"]
  variables: [EC_API_KEY]
new-relic-key:
  shape:
    - "NR(AK|AA|II|IQ|RA)-{url:25,27,48}"
    - "{alnum:36}NRAL"
  hosts: ["*.newrelic.com", "*.eu.newrelic.com", otlp.nr-data.net, "{otlp,insights-collector}.eu01.nr-data.net",
    "otlp.nr-data.net:4317", "otlp.nr-data.net:4318", "otlp.eu01.nr-data.net:4317", "otlp.eu01.nr-data.net:4318"]
  variables: [NEW_RELIC_LICENSE_KEY, NEW_RELIC_API_KEY]
new-relic-browser-key:
  shape: "NR(JS|BR)-<hex:16,19,24>"
  public: true
dynatrace-token:
  shape: "dt0(c01|s01|s02|s16).<upper:8,24,24>.{upper:64}"
  tenants: ["*.dynatrace.com"]
honeycomb-key:
  shape: "hc(a|x)(ik|mk)_{lower:50,58,64}"
  hosts: [api.honeycomb.io, api.eu1.honeycomb.io]
datadog-key:
  hosts: ["{api,app}.datadoghq.{com,eu}", "api.{us3,us5,ap1,ap2}.datadoghq.com", "http-intake.logs.datadoghq.{com,eu}"]
  tenants: ["*.datadoghq.com", "*.datadoghq.eu"]
  variables: [DD_API_KEY, DD_APP_KEY, DD_APPLICATION_KEY, DATADOG_API_KEY]
datadog-client-token:
  shape: "pub<hex:32>"
  public: true
pagerduty-token:
  shape: "pd(us|eu)+_{url:32,40,128}"
  hosts: [api.pagerduty.com, api.eu.pagerduty.com]
  variables: [PAGERDUTY_API_KEY]
posthog-key:
  shape: "phx_{alnum:40,47,64}"
  hosts: ["{app,us,eu,mcp}.posthog.com", "{us,eu}.i.posthog.com"]
posthog-project-key:
  shape: "phc_<alnum:40,43,64>"
  public: true
axiom-token:
  shape: "xa(at|pt)-{uuid:36}"
  hosts: [api.axiom.co]
algolia-key:
  tenants: ["*.algolia.net", "*.algolianet.com"]
  variables: [ALGOLIA_ADMIN_KEY, ALGOLIA_API_KEY]
mapbox-token:
  shape: "sk.eyJ<url:30,80,400>.{url:22,22,43}"
  hosts: [api.mapbox.com]
mapbox-public-token:
  shape: "pk.eyJ<url:30,80,400>.<url:22,22,43>"
  public: true
ankr-endpoint:
  shape: "https://rpc.ankr.com/<word:2,3,32>/{hex:64}"
  hosts: [rpc.ankr.com]
openweather-key:
  hosts: [api.openweathermap.org]
  variables: [OPENWEATHER_API_KEY, OPENWEATHERMAP_API_KEY]
