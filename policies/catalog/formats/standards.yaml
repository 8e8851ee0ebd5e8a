# yaml-language-server: $schema=../../../schemas/formats.schema.json
# Formats that belong to no vendor.
jwt:
  shape: "eyJ<url:10,33,65536>.<url:2,60,262144>.{url:20,43,16384}"
  examples: [SflKxwRJ, KMUFsIDT, dBjftJeZ, TJVA95Or]
secret-key:
  shape: "sk_{alnum:32,40,128}"  # many vendors'
age-key:
  shape: "AGE-SECRET-KEY-1{upper:58}"
age-recipient:
  shape: "age1<lower:58>"
  public: true
wallet-key:
  shape:
    - "(x|y|z|t)prv<base58:60>{base58:46,47,48}"
    - "(5H|5J|5K){base58:49}"
    - "(Kw|Kx|Ky|Kz|L1|L2|L3|L4|L5){base58:50}"
    - "(SA|SB|SC|SD){base32:54}"
    - "(nsec1|suiprivkey1){lower:58,58,59}"
    - "edsk{base58:50,50,94}"
wallet-public-key:
  shape: "(x|y|z|t)pub<base58:107>"
  public: true
