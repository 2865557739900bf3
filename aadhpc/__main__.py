from aadhpc.cli.main import aad

aad()
