# yaml-language-server: $schema=../../../schemas/formats.schema.json
# Payments and commerce.
stripe-key:
  shape: "(sk|rk)(_live_|_test_|_prod_|-live-|-test-){alnum:16,32,247}"
  hosts: [api.stripe.com, files.stripe.com, connect.stripe.com, mcp.stripe.com]
  examples: ["4eC39HqL", BQokikJO, "26PHem9A"]
  variables: [STRIPE_SECRET_KEY, STRIPE_API_KEY]
stripe-publishable-key:
  shape: "pk_(live|test)_<alnum:16,32,247>"
  public: true
stripe-webhook-secret:
  shape: "whsec_{base64:24,32,128}"
  hosts: [api.stripe.com]
account-id:
  shape: "acct_{alnum:10,16,64}"
  hosts: [api.stripe.com]
square-token:
  shape:
    - "sq0(atp|atb)-{url:22,22,64}"
    - "EAAA{url:56,60,64}"
  hosts: [connect.squareup.com, connect.squareupsandbox.com]
square-application-id:
  shape: "sq0id(p|b)-<url:22>"
  public: true
square-secret:
  shape: "sq0(csp|csb)-{url:40,43,64}"
  hosts: [connect.squareup.com, connect.squareupsandbox.com]
braintree-token:
  shape: "access_token$(production|sandbox)$<lower:16>${hex:32}"
  hosts: [api.braintreegateway.com, api.sandbox.braintreegateway.com, payments.braintree-api.com, payments.sandbox.braintree-api.com]
paypal-token:
  shape: "A21AA{url:70,92,160}"
  hosts: [api.paypal.com, api-m.paypal.com, api-m.sandbox.paypal.com]
  variables: [PAYPAL_CLIENT_SECRET]
plaid-token:
  shape: "access-(production|development|sandbox)-{uuid:36}"
  hosts: ["{production,development,sandbox}.plaid.com"]
  variables: [PLAID_SECRET]
flutterwave-key:
  shape: "FLWSECK(|_TEST)-{hex:32,32,48}"
  hosts: [api.flutterwave.com]
flutterwave-public-key:
  shape: "FLWPUBK(|_TEST)-<hex:32>-X"
  public: true
razorpay-key-id:
  shape: "rzp_(live|test)_<alnum:14>"
  public: true
razorpay-key:
  hosts: [api.razorpay.com]
  variables: [RAZORPAY_KEY_SECRET]
mercadopago-token:
  shape: "APP_USR-<digit:10,16,20>-<digit:6>-{hex:32}-<digit:6,9,12>"
  hosts: [api.mercadopago.com]
paddle-key:
  shape: "pdl_(live|sdbx)_apikey_<lower:26>_{word:22,26,40}"
  hosts: [api.paddle.com, sandbox-api.paddle.com]
polar-token:
  shape: "polar_(oat|pat|at|rt)_{alnum:36,43,64}"
  hosts: [api.polar.sh]
shopify-token:
  shape: "shp(at|ca|pa|ua)_{hex:32,32,64}"
  tenants: ["*.myshopify.com"]
shopify-secret:
  shape: "shpss_{hex:32,32,64}"
  tenants: ["*.myshopify.com"]
woocommerce-secret:
  shape: "cs_{hex:40}"
shippo-token:
  shape: "shippo_(live|test)_{hex:36,40,64}"
  hosts: [api.goshippo.com]
easypost-key:
  shape: "EZ(AK|TK){alnum:50,54,64}"
  hosts: [api.easypost.com]
duffel-token:
  shape: "duffel_(live|test)_{url:40,43,64}"
  hosts: [api.duffel.com]
amazon-mws-token:
  shape: "amzn.mws.{uuid:36}"
  hosts: [mws.amazonservices.com]
