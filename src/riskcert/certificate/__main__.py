"""Prints the JSON Schema of the certificate file or, given "protocol", of a protocol."""

import json
import sys

from riskcert.certificate.loading import json_schema
from riskcert.certificate.protocol import protocol_schema

if __name__ == "__main__":
    print(
        json.dumps(protocol_schema() if sys.argv[1:] == ["protocol"] else json_schema(), indent=1)
    )
