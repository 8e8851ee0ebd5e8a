# yaml-language-server: $schema=../../../schemas/formats.schema.json
# Documents, trackers, design tools and customer records.
notion-token:
  shape:
    - "ntn_<digit:11>{alnum:32,35,48}"
    - "ntn_{alnum:40,46,60}"
    - "secret_{alnum:43}"
  hosts: [api.notion.com, mcp.notion.com]
  variables: [NOTION_TOKEN, NOTION_API_KEY]
linear-key:
  shape: "lin_(api|oauth)_{alnum:36,40,64}"
  hosts: [api.linear.app, mcp.linear.app]
airtable-token:
  shape: "pat<alnum:14>.{hex:64}"
  hosts: [api.airtable.com]
  variables: [AIRTABLE_API_KEY]
asana-token:
  shape:
    - "1/<digit:13,16,18>:{hex:32}"
    - "2/<digit:13,16,18>/<digit:13,16,18>:{hex:32}"
  hosts: [app.asana.com]
  variables: [ASANA_ACCESS_TOKEN]
clickup-token:
  shape: "pk_<digit:6,8,10>_{upper:32}"
  hosts: [api.clickup.com]
trello-token:
  shape: "ATTA{alnum:64,72,80}"
  hosts: [api.trello.com]
figma-token:
  shape: "fig(d|u|r)_{url:36,40,64}"
  hosts: [api.figma.com]
hubspot-token:
  shape: "pat-(na1|na2|na3|eu1|ap1)-{uuid:36}"
  hosts: [api.hubapi.com]
salesforce-refresh-token:
  shape: "5Aep861{dotted:60,80,120}"
  hosts: ["{login,test,api}.salesforce.com"]
  tenants: ["*.salesforce.com"]
salesforce-access-token:
  shape: "00D<alnum:12,12,15>!{dotted:80,96,200}"
  hosts: ["{login,test,api}.salesforce.com"]
  tenants: ["*.salesforce.com"]
dropbox-token:
  shape: "sl.(u.|){url:120,136,2048}"
  hosts: ["*.dropboxapi.com"]
typeform-token:
  shape: "tfp_{word:44,59,80}"
  hosts: [api.typeform.com]
contentful-token:
  shape: "CFPAT-{url:40,43,64}"
  hosts: [api.contentful.com]
frame-io-token:
  shape: "fio-u-{url:60,64,80}"
  hosts: [api.frame.io]
adobe-client-secret:
  shape: "p8e-{url:32,32,40}"
  hosts: ["*.adobelogin.com"]
okta-token:
  tenants: ["*.okta.com"]
  variables: [OKTA_API_TOKEN, OKTA_CLIENT_TOKEN]
onepassword-secret-key:
  shape: "A3-<upper:6>-{dashed:29,29,30}"
onepassword-token:
  shape: "ops_eyJ<base64:60>{base64:180,600,2048}"
  hosts: ["{my,events}.1password.com"]
  tenants: ["*.1password.com"]
