"""Prints the JSON Schema of the certificate file."""

import json

from riskcert.certificate.loading import json_schema

if __name__ == "__main__":
    print(json.dumps(json_schema(), indent=1))
