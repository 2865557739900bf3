// A digital filter, and a bench that feeds it a ramp.
module filter(input clock, input [23:0] in, output reg [23:0] out);
  reg [23:0] taps[0:11];
  integer i;
  initial begin out = 0; for (i = 0; i < 12; i = i + 1) taps[i] = i; end
  always @(posedge clock) begin
    taps[0] <= in;
    for (i = 1; i < 12; i = i + 1) taps[i] <= taps[i - 1] * in + i;
    out <= taps[11];
  end
endmodule
`ifndef SYNTHESIS
module bench;
  reg clock = 0;
  reg [23:0] in = 1;
  filter tested(clock, in, );
  always #1 begin clock = !clock; in = in + 7; end
endmodule
`endif
