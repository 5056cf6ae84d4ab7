version: v2
lint:
  use:
    - STANDARD
  # Operations that answer alike share a message, so that REST and the command line show one shape.
  except:
    - RPC_REQUEST_RESPONSE_UNIQUE
    - RPC_RESPONSE_STANDARD_NAME
